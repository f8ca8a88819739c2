// Draws a page's content. `scorefold.draw(root, content)` may be called again with new content:
// thresholds, searches, choices and the focus stay as the reader left them.

function drawTiles({ tiles }) {
  const tile = ({ title, value, details, advice }) =>
    html(
      "div",
      { class: "card tile", title: advice || null },
      html("h3", {}, title),
      html("strong", {}, value),
      details.map((text) => html("p", {}, text)),
    );
  return html("div", { class: "tiles wide" }, tiles.map(tile));
}

function drawNotes({ notes }) {
  return html("ul", { class: "notes wide" }, notes.map((note) => html("li", {}, note)));
}

const DRAW = {
  Plot: drawPlot,
  Matrix: drawMatrix,
  Ranking: drawRanking,
  Table: drawTable,
  Slider: drawSlider,
  Tiles: drawTiles,
  Notes: drawNotes,
};

function drawSection(section, view) {
  const keep = (...names) => {
    const key = JSON.stringify([section.title, ...names]);
    if (!view.kept.has(key)) view.kept.set(key, {});
    return view.kept.get(key);
  };
  const [blocks, kept] = [html("div", { class: "blocks" }), keep()];
  const options = section.choices.map((name) => html("option", { value: name, selected: name === kept.choice }, name));
  const select = options.length > 0 && html("select", { "aria-label": section.title, onchange: choose }, options);

  function choose() {
    kept.choice = select.value;
    view.marks.clear();
    show();
  }

  function show() {
    const shown = section.blocks.filter((block) => !select || block.owner == null || block.owner === select.value);
    const drawn = shown.map((block) => DRAW[block.type](block, view, keep(block.title ?? block.table?.title)));
    blocks.replaceChildren(...drawn);
  }

  show();
  return html("section", {}, section.title && html("header", {}, html("h2", {}, section.title), select), blocks);
}

const views = new WeakMap();

function draw(root, content) {
  const controls = () => [...root.querySelectorAll("input, select, button")];
  const [before, focused] = [views.get(root), document.activeElement];
  const focus = controls().indexOf(focused);
  before?.observer.disconnect();
  const view = { words: content.words, kept: before?.kept ?? new Map(), plots: new Map(), marks: new Map() };
  view.observer = new ResizeObserver((entries) => entries.forEach(({ target }) => view.plots.get(target).resize()));
  views.set(root, view);
  root.replaceChildren(
    html("header", {}, html("h1", {}, content.title), html("p", {}, content.summary)),
    ...content.sections.map((section) => drawSection(section, view)),
  );
  const control = controls()[focus];
  control?.focus({ preventScroll: true });
  if (control?.type === "search") control.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

globalThis.scorefold = { draw };
draw(document.querySelector("main"), JSON.parse(document.getElementById("content").textContent));
