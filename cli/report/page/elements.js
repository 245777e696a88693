// The page's data, and helpers that make elements and words. Names from a model go in through textContent only.
const byId = (id) => document.getElementById(id);
const { contract, model, plan, roofline, profile, obstacles = [], is_blocked: isBlocked } = JSON.parse(byId("data").textContent);
plan?.instructions.forEach((each, step) => (each.step = step));
for (const row of profile?.kernels ?? []) plan.instructions[row.instruction].timing = row;

function attach(parent, element, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  parent?.append(element);
  return element;
}
const html = (parent, tag, attributes = {}, text) => attach(parent, document.createElement(tag), attributes, text);
const svg = (parent, tag, attributes = {}, text) =>
  attach(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);

const PALETTE = ["#3b7dd8", "#e8892b", "#2f9e6e", "#9a62c9", "#1aa3b8", "#b59a1c", "#d46ab0", "#7a9a3a", "#a9714b"];
const colours = new Map([["input", "#8a939b"], ["output", "#8a939b"]]);

function colour(kind) {
  if (!colours.has(kind)) colours.set(kind, PALETTE[(colours.size - 2) % PALETTE.length]);
  return colours.get(kind);
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const bytes = (count) => scaled(count, "B");

function scaled(count, unit = "") {
  const power = Math.min(Math.max(Math.floor(Math.log10(count || 1) / 3), 0), 5);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T", "P"][power]}${unit}`.trim();
}

function shortened(text, length, keepsEnd = false) {
  if (text.length <= length) return text;
  return keepsEnd ? `…${text.slice(1 - length)}` : `${text.slice(0, length - 1)}…`;
}
