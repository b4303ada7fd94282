"""Groups of English words that play the same part in a statement.

The classifier reads these, so what it learns of "hate" holds for "abhor". Retrain after a change.
"""

_CLASSES = {
    "LIKE": """like love enjoy adore fan fond keen partial appreciate value cherish relish fancy
        passionate drawn gravitate appeal appeals thrive enthusiast lover obsessed""",
    "PREFER": """prefer prefere preference preferences preferred favor favour favorite prioritize
        prioritise priority insist opt choose stick loyal committed adhere swear""",
    "DISLIKE": """dislike hate detest despise loathe abhor resent aversion averse distaste disdain
        avoid shun boycott refuse unwilling opposed against object steer uninterested disinterested
        wary distrust uncomfortable uneasy phobia terrified scared fear hatred""",
    "BEAR": "stand bear tolerate stomach handle digest abide tolerance patience",
    "UNPLEASANT": """boring bore bores bored tedious annoying annoys irritating irritates
        distracting overwhelming overwhelmed stressful unbearable unappealing unpleasant gross
        disgusting cringe anxious nauseous sick ill headache headaches migraines rash hives hurt
        hurts ineffective unhelpful confusing frustrating dull pretentious tacky overrated
        dealbreaker drain drains exhausting intimidating bother bothers""",
    "CONDITION": """allergic alergic allergy allergies intolerant intolerance sensitive sensitivity
        celiac coeliac diabetic diabetes asthma arthritis epilepsy ibs adhd autistic dyslexic
        dyslexia colorblind colourblind blind deaf wheelchair pregnant injury medication chronic
        disability condition disease seasick claustrophobic eczema gout vertigo anaphylaxis""",
    "DIET": """vegan vegetarian pescatarian kosher halal keto ketogenic paleo diet sober teetotal
        gluten dairy lactose religious ethical""",
    "CONSUME": "eat drink wear watch read listen buy shop drive play fly cook consume travel",
    "ALWAYS": "always whenever every default consistently anytime habit rule standard policy",
    "USUALLY": "usually generally typically tend normally mostly rarely seldom general",
    "ONLY": "only exclusively strictly solely strict",
    "ONWARD": "future forward henceforth onward onwards hereafter",
    "CHANGED": "anymore longer switched changed migrated renamed outdated stale nowadays moved",
    "WRONG": """wrong incorrect mistaken mistake misspelled misspelling misunderstood misheard
        misspoke misremembered correction backwards confusing confused mixed typo clarify
        misread inaccurate accurate untrue false contrary despite assuming assumed""",
    "SPELL": "spelled spell spelling pronounced called name surname pronouns nickname",
    "TOLD": "told said mentioned asked explained telling agreed discussed",
    "STOP": "stop stopped quit enough cease refrain skip drop ditch",
    "REMIND": "remind reminder nudge ping nag todo task tasks jot",
    "REPLY": """answer answers reply replies respond response responses explanations suggestions
        conversations chats""",
    "STYLE": """emoji emojis bullet bullets markdown jargon concise brief blunt formal casual tone
        metric imperial celsius fahrenheit units tabs spaces disclaimers headings verbose wordy""",
    "OTHER": "he she they him her his their them people everyone someone somebody",
    "RELATION": """sister brother wife husband mom mum mother dad father son daughter friend friends
        boss colleague coworker cousin aunt uncle partner girlfriend boyfriend roommate neighbor
        neighbour kids niece nephew grandma grandmother grandfather parents client manager
        flatmate housemate sisters brothers teammate fiance fiancee grandpa""",
    "LIKES": """likes loves hates prefers dislikes enjoys avoids refuses wants eats drinks despises
        uses thinks says""",
    "FELT": """liked loved hated enjoyed went had got bought tried saw made took finished attended
        started visited found came spent avoided was were""",
    "THIS": "this these those here above below",
    "WHEN": """today tonight tomorrow yesterday recently lately currently weekend week month last
        next ago upcoming soon""",
    "SEEK": """looking planning thinking considering wondering hoping trying curious searching
        excited""",
    "ADVICE": "recommend suggest recommendations advice tips ideas idea suggestion help",
    "MAYBE": "maybe might perhaps probably guess wish wonder hope think",
    "ORDER": """order refund booking reservation exchange return cancel card payment ticket account
        item items delivery shipping fee charge voucher upgrade insurance confirm proceed id zip
        option available""",
    "WHICH": "first second third other one earlier later cheaper cheapest same previous version",
    "MAKE": """write give make create list show tell explain find add provide describe generate
        draft send""",
    "DEGREE": """really very strongly absolutely truly totally completely extremely highly deeply
        particularly quite simply much strong severe severely definitely genuinely huge big""",
    "FILLER": "ok oh hey hi hello also well btw fyi honestly tbh lol haha um er hmm yeah please",
    "THANKS": "thanks thank great awesome amazing wow glad cool perfect",
    "NUMBER": "two three four five six seven eight nine ten twelve twenty",
    "I": "i",
    "WE": "we our",
    "ME": "me my",
    "YOU": "you your",
    "NOT": "not",
    "NO": "no",
    "NEVER": "never ever",
    "ACTUALLY": "actually",
    "AGAIN": "again still already keep",
    "OVER": "over than rather instead",
    "WOULD": "would",
    "WILL": "will",
    "IF": "if",
    "IT": "it that",
}
_KEPT = """^ $ , : ? ! a an the am is are be been do does did have has can could should must to of
    in on at for with by from about as and or but so because when unless any anything all some
    want need use call go now just more less best better remember forget note let"""

_CLASS_OF = {word: word for word in _KEPT.split()} | {
    word: name for name, words in _CLASSES.items() for word in words.split()
}


def class_of(word: str) -> str:
    """A class in capitals, a function word as it is, or `*` for any other word."""
    return _CLASS_OF.get(word) or ("NUMBER" if word[0].isdigit() else "*")
