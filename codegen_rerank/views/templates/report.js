"use strict";
// The task table. Text only ever enters the page as text nodes.
const PAGE = 200;
const KEYWORDS =
  "and as assert async await break class continue def del elif else except False finally for " +
  "from global if import in is lambda None nonlocal not or pass raise return True try while with yield";
const TOKEN = new RegExp(
  [
    "(?<comment>#.*)",
    `(?<string>"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\\\.|[^"\\\\\\n])*"?|'(?:\\\\.|[^'\\\\\\n])*'?)`,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    "(?<number>\\b\\d[\\w.]*)",
  ].join("|"),
  "g",
);

const byId = (id) => document.getElementById(id);
const data = (id) => JSON.parse(byId(id).textContent);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function code(text) {
  const block = element("pre", "");
  let end = 0;
  for (const match of document.body.classList.contains("prose") ? [] : text.matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    block.append(text.slice(end, match.index), element("span", kind, match[0]));
    end = match.index + match[0].length;
  }
  block.append(text.slice(end));
  return block;
}

// A disclosure whose content is made when it first opens.
function lazy(className, heading, content, open = false) {
  const node = element("details", className, element("summary", "", ...heading));
  node.addEventListener("toggle", () => node.append(element("div", "", ...content())), { once: true });
  node.open = open;
  return node;
}

function groupView(group, place) {
  const tone = group.status === "passed" ? "good" : /\d/.test(group.status) ? "" : "bad";
  const heading = [`${group.size} × `, element("b", tone, group.status)];
  const reason = group.detail.find(([key]) => key === "message") || group.detail.find(([key]) => key === "call");
  if (reason) heading.push(element("span", "muted", ` ${reason[1].slice(0, 100)}`));
  const content = () => [
    element("dl", "", ...group.detail.flatMap(([key, text]) => [element("dt", "", key), element("dd", "", text)])),
    ...group.programs.flatMap(([text, numbers]) => [element("p", "muted", `Sample ${numbers.join(", ")}`), code(text)]),
  ];
  return lazy("group", heading, content, place === 0);
}

function taskContent(task) {
  const { prompt, picks, groups } = data(`task-${task.place}`);
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const table = element("table", "", row("th", ["reranker", "sample", "verdict", "why"]), ...picks.map((pick) => row("td", pick)));
  return [prompt ? code(prompt) : "", picks.length ? table : "", ...groups.map(groupView)];
}

function taskView(task) {
  const fill = element("span", "fill good");
  fill.style.width = `${task.score}%`;
  const change = task.change ? `${task.tag} ${task.change > 0 ? "+" : ""}${task.change.toFixed(0)}` : "";
  const heading = [
    element("b", "", task.id),
    element("span", "muted", task.name),
    element("span", "track", fill),
    element("span", "n", task.count),
    element("span", `n ${task.change < 0 ? "bad" : "good"}`, change),
  ];
  return lazy("task", heading, () => taskContent(task));
}

const tasks = data("task-rows");
let matching = [];

function showMore() {
  const list = byId("tasks");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(taskView));
  byId("more").hidden = list.children.length >= matching.length;
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const text = (task) => `${task.id} ${task.name} ${task.tag} ${task.statuses}`.toLowerCase();
  matching = tasks.filter((task) => words.every((word) => text(task).includes(word)));
  byId("count").textContent = `${matching.length} of ${tasks.length} tasks`;
  byId("tasks").replaceChildren();
  showMore();
}

byId("search").addEventListener("input", search);
byId("more").addEventListener("click", showMore);
search();
