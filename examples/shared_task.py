"""Two agents, in two processes, share out one task's subtasks without doing any twice."""

import sys
from concurrent.futures import ProcessPoolExecutor

from corecall import ConflictError, Memory, User

CHAPTERS = [f"Translate chapter {number}" for number in range(1, 7)]


def claim(user: User, task_id: str, agent: str) -> str | None:
    """Marks the first pending subtask as taken, and tries again if the other agent was quicker."""
    while True:
        try:
            with user.batch(user.version, agent=agent) as batch:
                task = batch.task(task_id)
                pending = [s.text for s in task.state().subtasks if s.status == "pending"]
                if not pending:
                    return None
                task.subtask(pending[0], "in_progress")
            return pending[0]
        except ConflictError as conflict:
            print(f"{agent} was too late: {conflict.keys}")


def work(db: str, task_id: str, agent: str) -> None:
    with Memory(db) as memory:
        user = memory.user("ada")
        while title := claim(user, task_id, agent):
            # A real agent would call its model here, with user.context(title).messages.
            with user.batch(user.version, agent=agent) as batch:
                batch.task(task_id).result(f"{title}: done by {agent}")
                batch.task(task_id).subtask(title, "complete")


def main(db: str) -> None:
    with Memory(db) as memory:
        user = memory.user("ada")
        task = user.add_task("Translate the handbook")
        task.constrain("Keep product names in English.")
        for title in CHAPTERS:
            task.subtask(title)
        with ProcessPoolExecutor(2) as pool:
            for agent in [pool.submit(work, db, task.id, name) for name in ("north", "south")]:
                agent.result()
        print(user.context("How is it going?", strategy="in_context").text)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "shared_task.db")
