// Draws a Plot as SVG at its real size, with hover values and the marks that sliders move.

const LETTER = 7; // About the width of a digit in a tick, in pixels.

function pathOf(series, x, y) {
  const half = series.style === "bars" ? (series.x[1] - series.x[0]) / 2 : 0;
  let pen = "M";
  const moves = series.x.map((at, i) => {
    if (at === null || series.y[i] === null) return (pen = "M"), "";
    const [across, up] = [x(at + half), y(series.y[i])];
    if (half) return `${i ? "" : `M${x(at - half)},${y(0)}`}V${up}H${across}`;
    // The step of no length makes a point between two gaps show.
    const move = pen === "M" ? `M${across},${up}h0` : `L${across},${up}`;
    pen = "L";
    return move;
  });
  return moves.join("") + (half ? `V${y(0)}` : "");
}

// Returns the runs of [x, low, high] in pixels that no gap interrupts.
function runsOf(series, [lows, highs], x, y) {
  const runs = [[]];
  series.x.forEach((at, i) => {
    if (at === null || lows[i] === null) runs.push([]);
    else runs.at(-1).push([x(at), y(lows[i]), y(highs[i])]);
  });
  return runs.filter((run) => run.length);
}

function drawSeries(series, x, y) {
  const path = (name, d) => svg("path", { class: name, d });
  const uprights = (runs) => runs.flat().map(([at, low, high]) => `M${at},${low}V${high}`).join("");
  const outline = (run) => `M${run.map(([at, low]) => [at, low])},${run.map(([at, , high]) => [at, high]).reverse()}Z`;
  const dots = series.style === "dots";
  const runs = series.confidence && runsOf(series, series.confidence, x, y);
  const shown = (at, i) => at !== null && series.y[i] !== null;
  return svg(
    "g",
    { style: { color: series.color } },
    runs && (dots ? path("whisker", uprights(runs)) : path("band", runs.map(outline).join(""))),
    series.binning && path("box", uprights(runsOf(series, series.binning, x, y))),
    path(dots ? "link" : series.style, pathOf(series, x, y)),
    dots && series.x.map((at, i) => shown(at, i) && svg("circle", { cx: x(at), cy: y(series.y[i]), r: 3.5 })),
  );
}

function drawAxes(plot, x, y, width) {
  const [left, right, bottom, top] = [x(plot.x.low), x(plot.x.high), y(plot.y.low), y(plot.y.high)];
  let taken = -Infinity;
  const across = plot.x.ticks.map(([at, text]) => {
    const half = (text.length * LETTER) / 2;
    const middle = Math.max(half, Math.min(x(at), width - half));
    if (middle - half < taken + 6) return null;
    taken = middle + half;
    return [
      svg("path", { class: "grid", d: `M${x(at)},${bottom}V${top}` }),
      svg("text", { x: middle, y: bottom + 18, "text-anchor": "middle" }, text),
    ];
  });
  const up = plot.y.ticks.map(([at, text]) => [
    svg("path", { class: "grid", d: `M${left},${y(at)}H${right}` }),
    svg("text", { x: left - 8, y: y(at) + 4, "text-anchor": "end" }, text),
  ]);
  const title = (text, transform) => svg("text", { class: "title", transform, "text-anchor": "middle" }, text);
  return svg(
    "g",
    {},
    across,
    up,
    title(plot.x.title, `translate(${(left + right) / 2},${bottom + 38})`),
    title(plot.y.title, `translate(12,${(top + bottom) / 2}) rotate(-90)`),
  );
}

function nearest(plot, x, y, [across, up]) {
  let best = null;
  for (const series of plot.series) {
    series.tips.forEach((tip, i) => {
      if (!tip || series.x[i] === null || series.y[i] === null) return;
      const at = [x(series.x[i]), y(series.y[i])];
      const distance = Math.hypot(at[0] - across, (at[1] - up) / (series.style === "bars" ? 100 : 2));
      if (!best || distance < best.distance) best = { distance, at, tip, color: series.color };
    });
  }
  return best;
}

function drawPlot(plot, view) {
  const [marks, cursor] = [svg("g", { class: "marks" }), svg("circle", { class: "cursor" })];
  const tip = html("div", { class: "tip", role: "tooltip", hidden: true });
  const canvas = svg("svg", { role: "img", "aria-label": plot.title });
  const frame = html("div", { class: "frame", onpointermove: hover, onpointerdown: hover, onpointerleave: leave }, canvas, tip);
  let x, y;

  function resize() {
    const { clientWidth: width, clientHeight: height } = frame;
    if (!width) return;
    const left = 30 + LETTER * Math.max(...plot.y.ticks.map(([, text]) => text.length));
    [x, y] = [along(plot.x, left, width - 10), along(plot.y, height - 44, 8)];
    canvas.replaceChildren(drawAxes(plot, x, y, width), ...plot.series.map((one) => drawSeries(one, x, y)), marks, cursor);
    mark();
  }

  function mark() {
    if (!x) return;
    const drawn = [...view.marks].map(([owner, { color, places }]) => {
      const place = places[plot.kind];
      if (!place || place.includes(null) || (plot.owner !== null && plot.owner !== owner)) return null;
      if (place.length === 2) return svg("circle", { cx: x(place[0]), cy: y(place[1]), r: 5.5, style: { color } });
      const style = plot.owner === null && view.marks.size > 1 ? { color } : {};
      return svg("path", { d: `M${x(place[0])},${y(plot.y.low)}V${y(plot.y.high)}`, style });
    });
    marks.replaceChildren(...drawn.filter(Boolean));
  }

  function hover(event) {
    const box = frame.getBoundingClientRect();
    const found = x && nearest(plot, x, y, [event.clientX - box.left, event.clientY - box.top]);
    if (!found) return;
    const [across, up] = found.at;
    filled(cursor, { cx: across, cy: up, r: 4.5, style: { color: found.color } }, []);
    [tip.textContent, tip.hidden] = [found.tip, false];
    const beside = across + 14 + tip.offsetWidth < box.width ? across + 14 : across - 14 - tip.offsetWidth;
    tip.style.left = `${Math.max(beside, 0)}px`;
    tip.style.top = `${Math.max(Math.min(up + 12, box.height - tip.offsetHeight), 0)}px`;
  }

  function leave(event) {
    if (event.pointerType === "touch") return; // A finger leaves as soon as it has tapped.
    tip.hidden = true;
    cursor.removeAttribute("r");
  }

  view.plots.set(frame, { resize, mark });
  view.observer.observe(frame);
  return card(`plot ${plot.kind}`, plot, frame, legend(plot.series, view));
}
