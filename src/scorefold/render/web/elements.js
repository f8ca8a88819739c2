// Making elements. Strings only ever become text nodes, so a user's values cannot turn into markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The page's policy forbids style attributes, but not properties that a script sets.
    if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function card(classes, { title, caption }, ...children) {
  return html(
    "figure",
    { class: `card ${classes}` },
    title && html("h3", {}, title),
    ...children,
    caption && html("figcaption", {}, caption),
  );
}

// Returns a function from an axis's positions to the range from `start` to `end`.
function along(axis, start, end) {
  return (value) => start + ((value - axis.low) / (axis.high - axis.low)) * (end - start);
}

function legend(series, view) {
  const key = (style, color, name) =>
    html("li", {}, html("i", { class: `key ${style}`, style: color ? { color } : {} }), name);
  const doubted = series.find((one) => one.confidence);
  return html(
    "ul",
    { class: "legend" },
    series.filter((one) => one.name).map((one) => key(one.style, one.color, one.name)),
    doubted && key(doubted.style === "dots" ? "whisker" : "band", null, view.words.confidence),
    series.some((one) => one.binning) && key("box", null, view.words.binning),
  );
}
