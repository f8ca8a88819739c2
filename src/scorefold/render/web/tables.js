// Draws the blocks that are tables at heart: Table, Matrix, Ranking and Slider.

const PAGE = 15; // The rows of a ranking that are in the document at a time.

function cellsOf(table, texts, heading) {
  return texts.map((text, i) =>
    html(
      heading || !i ? "th" : "td",
      { class: table.prose.includes(i) ? "prose" : i ? "number" : "name", "data-title": table.columns[i] },
      text,
    ),
  );
}

function scrolling(...parts) {
  return html("div", { class: "scroll" }, html("table", {}, ...parts));
}

function drawTable(table) {
  const rows = table.rows.map((texts, i) => html("tr", { class: table.tones[i] }, cellsOf(table, texts)));
  const head = html("thead", {}, html("tr", {}, cellsOf(table, table.columns, true)));
  const classes = table.prose.length ? "table wide wordy" : table.columns.length > 5 ? "table wide" : "table";
  return card(classes, table, scrolling(head, html("tbody", {}, rows)));
}

function heatMap(matrix) {
  const cell = (text, shade, title) =>
    html("td", { class: shade > 0.6 && "deep", title, style: { "--shade": `${100 * shade}%` } }, text);
  const rows = matrix.rows.map((name, i) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      matrix.cells[i].map((text, j) => cell(text, matrix.shades[i][j], `${name}, ${matrix.columns[j]}: ${text}`)),
    ),
  );
  const span = html("th", { class: "over", colspan: matrix.columns.length }, matrix.column_title);
  const names = matrix.columns.map((name) => html("th", { scope: "col" }, name));
  const head = [html("tr", {}, html("th"), span), html("tr", {}, html("th", { class: "over" }, matrix.row_title), names)];
  return html("div", { class: "heat" }, scrolling(html("thead", {}, head), html("tbody", {}, rows)));
}

function drawMatrix(matrix) {
  return card(matrix.columns.length > 5 ? "matrix wide" : "matrix", matrix, heatMap(matrix));
}

function intervals(ranking, row) {
  const x = along(ranking.axis, 0, 100);
  const span = (name, low, high = low) =>
    low !== null && html("i", { class: name, style: { left: `${x(low)}%`, width: `${x(high) - x(low)}%` } });
  return ranking.series.map((series, i) =>
    html(
      "div",
      { class: "track", style: { color: series.color } },
      span("overall", ranking.overall[i]),
      series.confidence && span("whisker", series.confidence[0][row], series.confidence[1][row]),
      series.binning && span("box", series.binning[0][row], series.binning[1][row]),
      span("dot", series.y[row]),
    ),
  );
}

function drawRanking(ranking, view, kept) {
  const { table, axis } = ranking;
  const [body, count] = [html("tbody"), html("span", { role: "status" })];
  const withPicture = ([name, ...cells], picture) => html("tr", {}, name, picture, cells);
  const turn = (text, pages) => html("button", { onclick: () => show(kept.first + pages * PAGE) }, text);
  const [back, on] = [turn("Previous", -1), turn("Next", 1)];
  const search = html("input", { type: "search", placeholder: "Search", "aria-label": `Search ${table.title}`, value: kept.search });
  search.addEventListener("input", () => show(0));

  function show(first) {
    kept.search = search.value;
    const sought = search.value.toLowerCase();
    const found = [...table.rows.keys()].filter((i) => table.rows[i][0].toLowerCase().includes(sought));
    kept.first = first < found.length ? first : 0;
    const shown = found.slice(kept.first, kept.first + PAGE);
    const row = (i) => withPicture(cellsOf(table, table.rows[i]), html("td", { class: "picture" }, intervals(ranking, i)));
    body.replaceChildren(...shown.map(row));
    const [from, to, all] = [kept.first + 1, kept.first + shown.length, found.length].map((n) => n.toLocaleString("en"));
    count.textContent = found.length ? `${from} to ${to} of ${all}` : "No match";
    [back.disabled, on.disabled] = [!kept.first, kept.first + PAGE >= found.length];
  }

  show(kept.first ?? 0);
  const ticks = axis.ticks.map(([at, text]) => html("span", { style: { left: `${along(axis, 0, 100)(at)}%` } }, text));
  const scale = html("th", { class: "picture" }, html("div", { class: "ticks", "aria-label": axis.title }, ticks));
  return card(
    "ranking wide",
    table,
    table.rows.length > PAGE && html("div", { class: "controls" }, search, count, back, on),
    scrolling(html("thead", {}, withPicture(cellsOf(table, table.columns, true), scale)), body),
    legend([...ranking.series, { style: "dashes", name: "All rows" }], view),
  );
}

function drawSlider(slider, view, kept) {
  const { stops } = slider;
  const [value, result] = [html("output"), html("div", { class: "result" })];
  const input = html("input", { type: "range", min: 0, max: stops.length - 1, "aria-label": slider.title });
  const buttons = slider.shortcuts.map(([text, i]) => html("button", { onclick: () => choose(i) }, text));
  input.addEventListener("input", () => choose(input.valueAsNumber));

  function choose(i) {
    kept.threshold = stops[i].threshold;
    show(i);
  }

  function show(i) {
    const stop = stops[i];
    input.value = i;
    input.setAttribute("aria-valuetext", stop.text);
    value.textContent = stop.text;
    buttons.forEach((button, j) => button.setAttribute("aria-pressed", slider.shortcuts[j][1] === i));
    const rates = { ...slider.rates, rows: slider.rates.rows.map(([name], j) => [name, ...stop.rates[j]]) };
    result.replaceChildren(heatMap({ ...slider.matrix, ...stop }), drawTable(rates).firstChild);
    view.marks.set(slider.owner, { color: slider.color, places: stop.places });
    view.plots.forEach((plot) => plot.mark());
  }

  // New data has other stops, so what is kept is the threshold.
  const resumed = stops.findIndex((stop) => stop.threshold >= kept.threshold);
  show(kept.threshold === undefined ? slider.start : resumed < 0 ? stops.length - 1 : resumed);
  const controls = html("div", { class: "controls" }, html("p", {}, slider.rule, " ", value), buttons);
  return filled(card("slider wide", slider, controls, input, result), { style: { "--accent": slider.color } }, []);
}
