// Views describe elements, and `patch` changes only what differs. So text stays text, and an update leaves
// the focus, a selection and the scroll position where they are.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = ["value", "checked"]; // the user changes these, so the element is asked, not our last view

export function h(tag, props, ...children) {
  const { key, ...rest } = props ?? {};
  return { tag, key, props: rest, children };
}

/** A view that is worked out again only when one of its inputs has changed. */
export function memo(key, inputs, render) {
  return { key, inputs, render };
}

export function patch(parent, children) {
  const wanted = flatten(children, "", new Map());
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    if (wanted.has(node.drawnAs)) kept.set(node.drawnAs, node);
    else node.remove();
  }
  let cursor = parent.firstChild;
  for (const [key, view] of wanted) {
    const old = kept.get(key);
    const node = draw(old, view, parent);
    node.drawnAs = key;
    if (old && node !== old) {
      if (cursor === old) cursor = old.nextSibling;
      old.remove();
    }
    cursor = place(parent, node, cursor);
  }
}

/** A child with no key is known by its position, in which a child that is left out still counts. */
function flatten(children, path, into) {
  children.forEach((child, position) => {
    if (Array.isArray(child)) flatten(child, `${path}${position}.`, into);
    else if (child !== null && child !== undefined && child !== false && child !== "") {
      const view = typeof child === "object" ? child : { text: String(child) };
      into.set(view.key === undefined ? `${path}${position}` : `#${view.key}`, view);
    }
  });
  return into;
}

function draw(old, view, parent) {
  if (view.render) {
    if (old?.inputs?.every((input, at) => input === view.inputs[at])) return old;
    return Object.assign(draw(old, view.render(), parent), { inputs: view.inputs });
  }
  if (!view.tag) {
    if (!(old instanceof Text)) return new Text(view.text);
    if (old.data !== view.text) old.data = view.text;
    return old;
  }
  const node = old?.localName === view.tag ? old : create(view.tag, parent);
  patch(node, view.children);
  for (const name of Object.keys({ ...node.drawnWith, ...view.props })) {
    setProp(node, name, view.props[name], node.drawnWith?.[name]);
  }
  node.drawnWith = view.props;
  return node;
}

function create(tag, parent) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function setProp(node, name, value, before) {
  if (PROPERTIES.includes(name)) {
    if (node[name] !== value || before === undefined) node[name] = value;
  } else if (value === before) return;
  else if (name.startsWith("on")) node[name] = value;
  else if (name.startsWith("--")) node.style.setProperty(name, value);
  else if (name.startsWith("aria-") && typeof value === "boolean") node.setAttribute(name, value);
  else if (value === false || value === null || value === undefined) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

/** Put `node` at the cursor, and give the next cursor. Moving a node drops its focus, so then the others move. */
function place(parent, node, cursor) {
  if (node === cursor) return node.nextSibling;
  const inUse = node.isConnected && [document.activeElement, getSelection().anchorNode].some((at) => node.contains(at));
  if (!inUse) {
    parent.insertBefore(node, cursor);
    return cursor;
  }
  const passed = [];
  for (let other = cursor; other !== node; other = other.nextSibling) passed.push(other);
  node.after(...passed);
  return node.nextSibling;
}

/** Have the browser download a blob. */
export function saveAs(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
