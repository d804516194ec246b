// Small charts over an episode. Each panel of the page is a {node, show(step)}.

/** `lines` are [name, a value for each step]. Pressing or dragging on the chart calls `seek`. */
function chart(title, lines, colors, seek) {
  const steps = lines[0][1].length;
  let [low, high] = [Infinity, -Infinity];
  for (const value of lines.flatMap(([, values]) => values)) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  const height = (value) => (high > low ? (100 * (high - value)) / (high - low) : 50);
  const color = (line) => rgb(colors[line % colors.length]);
  const paths = lines.map(([, values], line) => {
    // A value holds until the next step. After a gap the pen starts anew.
    const moves = values.map((value, step) => {
      if (value === null) return "";
      return (values[step - 1] ?? null) === null ? `M${step} ${height(value)}h1` : `V${height(value)}h1`;
    });
    const dashes = line < colors.length ? "none" : "2 4";
    return svg("path", { d: moves.join(""), stroke: color(line), "stroke-dasharray": dashes });
  });
  const cursor = svg("line", { y1: 0, y2: 100 });
  const drag = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    if (event.buttons) seek(Math.floor((steps * (event.clientX - box.left)) / box.width));
  };
  const frame = { viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none", role: "img", "aria-label": title };
  const plot = svg("svg", { ...frame, onpointerdown: drag, onpointermove: drag }, paths, cursor);
  const ends = high > low ? [high, low].map((end) => (Math.abs(end) < 1e-6 * (high - low) ? 0 : end)) : ["", high === low ? low : null, ""];
  const scale = html("div", { class: "scale" }, ends.map((end) => html("span", {}, scaleText(end))));
  const readouts = lines.map(() => html("b"));
  const lone = lines.length === 1 && !lines[0][0];
  const entries = lines.map(([name], line) =>
    html("li", {}, html("span", { class: "swatch", style: `background: ${color(line)}` }), `${name}:`, !lone && readouts[line]),
  );
  const node = html(
    "figure",
    { class: "chart" },
    html("figcaption", {}, html("span", {}, title), lone && readouts[0]),
    html("div", { class: "plot" }, scale, plot),
    !lone && html("ul", { class: "legend" }, entries),
  );
  const show = (step) => {
    cursor.setAttribute("x1", step + 0.5);
    cursor.setAttribute("x2", step + 0.5);
    lines.forEach(([, values], line) => (readouts[line].textContent = format(values[step])));
  };
  return { node, show };
}

function scaleText(value) {
  if (typeof value !== "number") return format(value);
  const tiny = value !== 0 && Math.abs(value) < 0.01;
  const style = { notation: tiny ? "scientific" : "compact", maximumSignificantDigits: tiny ? 2 : 3 };
  return value.toLocaleString("en", style);
}

/** One chart for each name before a slash. */
function seriesCharts(series, colors, seek) {
  const charts = new Map();
  for (const [name, values] of series) {
    const [title, ...rest] = name.split("/");
    charts.set(title, [...(charts.get(title) ?? []), [rest.join("/"), values]]);
  }
  return [...charts].map(([title, lines]) => {
    const named = lines.map(([name, values]) => [name || (lines.length > 1 ? title : ""), values]);
    return chart(title, named, colors, seek);
  });
}
