"use strict";
const form = document.getElementById("filters");
const rows = [...document.querySelectorAll("#matrix tbody tr")];
const cards = [...document.querySelectorAll("article")];
// The verdicts, the most pressing first, each with its sign.
const signs = new Map([...form.querySelectorAll("[data-sign]")].map(it => [it.value, it.dataset.sign]));

// Shows the cell's most pressing verdict under the filters, and says whether it meets them.
function paint(cell, wanted) {
  const pairs = cell.dataset.states.split(" ").map(pair => pair.split(":"));
  const states = pairs.filter(([dtype]) => !wanted.dtype || dtype === wanted.dtype).map(pair => pair[1]);
  const state = states.includes(wanted.verdict) ? wanted.verdict : [...signs.keys()].find(it => states.includes(it));
  const meets = Boolean(state) && (!wanted.verdict || state === wanted.verdict);
  const sign = cell.firstElementChild;
  sign.hidden = !state;
  sign.className = `sign ${state}${meets ? "" : " muted"}`;
  sign.textContent = signs.get(state);
  sign.ariaLabel = state;
  cell.title = pairs.map(pair => pair.join(" ")).join("\n");
  return meets;
}

function tell(id, items) {
  const shown = items.filter(item => !item.hidden).length;
  document.getElementById(id).textContent = shown === items.length ? shown : `${shown} of ${items.length}`;
}

function applyFilters() {
  const wanted = Object.fromEntries(new FormData(form));
  const named = ({ op, family }) =>
    op.includes(wanted.op.trim().toLowerCase()) && (!wanted.family || family === wanted.family);
  for (const row of rows) {
    const met = [...row.querySelectorAll("[data-states]")].map(cell => paint(cell, wanted));
    row.hidden = !(named(row.dataset) && met.includes(true));
  }
  for (const card of cards) {
    const { state, dtypes } = card.dataset;
    const inDtype = !wanted.dtype || dtypes.split(" ").includes(wanted.dtype);
    card.hidden = !(named(card.dataset) && inDtype && (!wanted.verdict || state === wanted.verdict));
  }
  tell("rows-shown", rows);
  tell("cards-shown", cards);
}

async function copy(button) {
  const text = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    text.parentElement.open = true;
    getSelection().selectAllChildren(text);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy reproduction"), 3000);
}

form.addEventListener("input", applyFilters);
form.addEventListener("submit", event => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  if (target.matches(".reproduction button")) copy(target);
  // A link from the matrix leads to its finding, even one that the filters hide.
  if (target.matches("#matrix a")) document.querySelector(target.hash).hidden = false;
});
applyFilters();
