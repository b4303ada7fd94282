// Tasks with their constraints, plans, subtasks, results and errors.

import { forgetAction, quickAction } from "./changes.js";
import { badge, h, heading, words } from "./dom.js";
import { counted, day, dueBadge, number, time } from "./format.js";
import { empty, paged, readPages } from "./loading.js";
import { read, write } from "./server.js";

const MARKS = { pending: "", in_progress: "", complete: "✓", failed: "✕" };

export async function tasksView() {
  const first = await readPages("tasks");
  if (!first.total) {
    return empty(
      "No tasks",
      h("p", "A task appears here when the application adds one, or the user asks for one."),
    );
  }
  const about =
    "Active tasks by due date, then finished ones, whose results can still be recalled.";
  return h(".page", heading("Tasks", about), paged(h(".stack"), first, card));
}

function card(task) {
  const { id, status, plans, subtasks } = task;
  function list(group, draw, first = task[group]) {
    const fetchPage = (cursor) => read("parts", { task: id, group, cursor }, task.owner);
    return paged(h("ul.parts"), { ...first, fetchPage }, draw);
  }
  const part = (title, group, draw, extra) =>
    task[group].total > 0 && h("section", h("h3", title, extra), list(group, draw));
  const [current, ...earlier] = plans.rows;
  const parts = [
    current &&
      h(
        "section",
        h("h3", "Plan"),
        h("ul.parts", plan(current)),
        earlier.length > 0 &&
          h(
            "details",
            h("summary", counted(plans.total - 1, "earlier plan")),
            list("plans", plan, { ...plans, rows: earlier }),
          ),
      ),
    part(
      "Subtasks",
      "subtasks",
      subtask,
      h("span.count", `${number(task.complete)} of ${number(subtasks.total)} complete`),
    ),
    part("Constraints", "constraints", ({ text }) => h("li", words(text))),
    part("Results", "results", dated),
    part("Errors", "errors", dated),
  ].filter(Boolean);
  return h(
    "article.card.task",
    h(
      ".row.spread.top",
      h("h2.statement", words(task.text)),
      h(".row.actions", toggle(task), forgetAction(task, "task")),
    ),
    h(
      ".row.meta",
      badge(status, status),
      badge(task.origin, task.origin),
      task.scope && badge(`scope: ${task.scope}`),
      task.due && dueBadge(task.due, status === "active"),
      h("span", "added ", day(task.added), task.ended && [", ended ", day(task.ended)]),
    ),
    parts.length > 0 && h(".columns", parts),
  );
}

function toggle(task) {
  const [label, status, done] =
    task.status === "active" ? ["Mark done", "done", "Done."] : ["Reopen", "active", "Reopened."];
  const send = () => write("PATCH", "tasks", task, { status });
  return quickAction(task, label, { send, done });
}

const plan = ({ text, revision, reason }) =>
  h("li", words(text), h(".meta", `Revision ${revision}`, reason && [": ", h("bdi", reason)]));

const subtask = ({ text, status }) =>
  h(
    `li.subtask.${status}`,
    h("span.tick", { ariaHidden: "true" }, MARKS[status]),
    words(text),
    h("span.meta", status.replace("_", " ")),
  );

const dated = ({ text, at }) => h("li", words(text), h(".meta", time(at)));
