// Helpers shared by the pages' scripts, which are concatenated in the order of the page's `scripts`.
"use strict";
const getById = (id) => document.getElementById(id);
const readJson = (id) => JSON.parse(getById(id).textContent);
const formatCount = (number) => number.toLocaleString("en");

// String children become text nodes, so user input is never parsed as markup.
function buildElement(name, className, ...children) {
  const node = Object.assign(document.createElement(name), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function formatTime(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// `getActions(event)` returns handlers by key. Keys are ignored in form fields, and with Ctrl, Alt or Command.
function bindKeys(getActions) {
  document.addEventListener("keydown", (event) => {
    const shouldIgnore = event.ctrlKey || event.altKey || event.metaKey || event.target.matches("input, select");
    const action = !shouldIgnore && getActions(event)?.[event.key.toLowerCase()];
    if (action) {
      event.preventDefault();
      action(event);
    }
  });
}
