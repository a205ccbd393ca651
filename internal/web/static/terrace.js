// Adds live updates, row filters and text search. Every page is readable without this script.

const main = document.querySelector("main");
const queryOne = (selector) => main.querySelector(selector);
const queryAll = (selector, root = main) => [...root.querySelectorAll(selector)];

// patchNode updates node in place to match newNode, which preserves focus, scroll position and input values.
function patchNode(node, newNode) {
  if (node.nodeName !== newNode.nodeName || node.id !== newNode.id) return node.replaceWith(newNode);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== newNode.data) node.data = newNode.data;
    return;
  }
  if (node.hasAttribute("data-preserve")) return;
  for (const name of node.getAttributeNames()) {
    if (!newNode.hasAttribute(name) && name !== "open" && name !== "hidden") node.removeAttribute(name);
  }
  for (const { name, value } of newNode.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const [children, newChildren] = [[...node.childNodes], [...newNode.childNodes]];
  if (node.hasAttribute("data-append")) {
    const isScrolledToEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 40;
    node.append(...newChildren);
    if (isScrolledToEnd) node.scrollTop = node.scrollHeight;
    return;
  }
  newChildren.forEach((child, i) => (children[i] ? patchNode(children[i], child) : node.append(child)));
  children.slice(newChildren.length).forEach((child) => child.remove());
}

async function refreshPage() {
  const response = await fetch(main.dataset.pollUrl, { redirect: "manual", signal: AbortSignal.timeout(30_000) });
  // The session has ended, or the user no longer has read access.
  if (response.type === "opaqueredirect" || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  patchNode(main, new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main"));
  filterRows();
  updateMatches();
}

async function pollForUpdates() {
  const staleBanner = document.getElementById("stale");
  while (main.dataset.pollUrl) {
    await new Promise((resolve) => setTimeout(resolve, main.dataset.pollInterval));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    staleBanner.hidden = await refreshPage().then(() => true, () => false);
  }
}

function filterRows() {
  const input = queryOne("[data-filter]");
  if (!input) return;
  const terms = input.value.toLowerCase().split(/\s+/);
  const rows = queryAll("[data-row]");
  for (const row of rows) {
    const text = [...row.children].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !terms.every((term) => text.includes(term));
  }
  for (const group of queryAll("[data-row-group]")) group.hidden = queryAll("[data-row]", group).every((row) => row.hidden);
  queryOne("[data-no-match]").hidden = rows.some((row) => !row.hidden);
}

const maxMatches = 2000;
let matches = [];
let matchIndex = 0;

function* findMatches(text, root) {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  let matchCount = 0;
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(pattern)) {
      if (matchCount++ === maxMatches) return;
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      yield range;
    }
  }
}

function updateMatches() {
  const [text, root] = [queryOne("[data-search]")?.value, queryOne("[data-search-scope]")];
  if (text === undefined) return;
  matches = text && root ? [...findMatches(text, root)] : [];
  matchIndex = Math.min(matchIndex, Math.max(matches.length - 1, 0));
  highlightMatches();
}

function highlightMatches() {
  const total = matches.length === maxMatches ? `${maxMatches}+` : matches.length;
  const emptyLabel = queryOne("[data-search]").value ? "No match" : "";
  const label = matches.length ? `${matchIndex + 1} of ${total}` : emptyLabel;
  if (queryOne(".search-box output").value !== label) queryOne(".search-box output").value = label;
  CSS.highlights?.set("match", new Highlight(...matches));
  CSS.highlights?.set("current", new Highlight(...matches.slice(matchIndex, matchIndex + 1)));
}

function moveToMatch(offset) {
  if (!matches.length) return;
  matchIndex = (matchIndex + offset + matches.length) % matches.length;
  highlightMatches();
  const match = matches[matchIndex];
  const line = match.startContainer.parentElement;
  for (let details = line.closest("details"); details; details = details.parentElement.closest("details")) details.open = true;
  const log = line.closest("[data-append]");
  if (!log) return line.scrollIntoView({ block: "center" });
  log.scrollTop += match.getBoundingClientRect().top - log.getBoundingClientRect().top - log.clientHeight / 2;
}

// highlightEdges highlights the incoming and outgoing edges of the hovered or focused box.
function highlightEdges(event) {
  const boxID = event.target.closest("[data-box]")?.dataset.box;
  for (const edge of queryAll(".edge")) edge.classList.toggle("highlighted", edge.dataset.endpoints.split(" ").includes(boxID));
}

main.addEventListener("pointerover", highlightEdges);
main.addEventListener("focusin", highlightEdges);
main.addEventListener("input", ({ target }) => {
  if (target.matches("[data-filter]")) filterRows();
  if (!target.matches("[data-search]")) return;
  matchIndex = 0;
  updateMatches();
  moveToMatch(0);
});
main.addEventListener("click", ({ target }) => target.dataset.matchOffset && moveToMatch(Number(target.dataset.matchOffset)));
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("[data-search]")) moveToMatch(event.shiftKey ? -1 : 1);
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  const searchInput = queryOne("[type=search]");
  if (!searchInput) return;
  event.preventDefault();
  searchInput.focus();
});

if (main.dataset.pollUrl) queryOne("[data-append]")?.scrollTo(0, queryOne("[data-append]").scrollHeight);
pollForUpdates();
