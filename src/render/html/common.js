// The page's scripts are joined into one module, and this one comes first. Text from the model
// reaches the document only as text nodes and attribute values.

/** Of the report that is shown. `signal` ends its listeners once another takes its place. */
let data, texts, signal;
const byteUnits = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** The index in byteUnits that suits this many bytes. */
function unitOf(bytes) {
  let unit = 0;
  while (bytes >= 1024 ** (unit + 1)) unit += 1;
  return unit;
}

/** "48.2 KiB", as the command line words it. */
export function bytesText(bytes) {
  if (bytes === 1) return "1 byte";
  const unit = unitOf(bytes);
  return `${Math.round((bytes / 1024 ** unit) * 10) / 10} ${byteUnits[unit]}`;
}

const grouped = (number) => number.toLocaleString("en-US");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
