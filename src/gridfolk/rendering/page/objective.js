// A goal: its formula, its automaton, and the atoms that the automaton has just read.

const KINDS = ["", "won", "lost"];
const MOST_STATES_DRAWN = 8;
const STATE_RADIUS = 16;
const STATE_PITCH = 84;

/** How a goal stands at a step: a few words, a sign, and a class. */
function standing(recording, episode, goal, step) {
  const automaton = recording.automata[recording.goals[goal].automaton];
  const [state] = episode.goals[step][goal];
  if (!automaton.kind[state] && step < episode.length) {
    return { words: automaton.accepting[state] ? "holds so far" : "not met yet", sign: "", mood: "faint" };
  }
  return automaton.accepting[state]
    ? { words: "met", sign: "✓", mood: "won" }
    : { words: "not met", sign: "✗", mood: "lost" };
}

/** Each step at which some goal's automaton moved to another state. */
function stateChanges(recording, episode) {
  return (episode.goals ?? []).flatMap((now, step) =>
    now.flatMap(([to], goal) => {
      const from = step ? episode.goals[step - 1][goal][0] : to;
      return from === to ? [] : [{ step, goal, text: `${goalTitle(recording, goal)}: state ${from} → ${to}` }];
    }),
  );
}

function goalTitle(recording, goal) {
  const { agent, designer } = recording.goals[goal];
  const name = recording.agents[agent].name;
  if (!designer) return `Goal of ${name}`;
  const copies = recording.goals.filter((other) => other.designer).length;
  return copies > 1 ? `Designer's goal, for ${name}` : "Designer's goal";
}

/** An agent's goal, and the designer's as it applies to that agent. */
function goalsOf(recording, agent) {
  const all = recording.goals.map((goal, index) => ({ ...goal, index }));
  const designers = all.filter((goal) => goal.designer);
  const designer = designers.find((goal) => goal.agent === agent) ?? designers[0];
  return [all.find((goal) => goal.agent === agent && !goal.designer), designer].filter(Boolean).map((goal) => goal.index);
}

function goalPanel(recording, episode, goal) {
  const automaton = recording.automata[recording.goals[goal].automaton];
  const [verdict, body] = [html("span"), html("div", { class: "goal" })];
  const heading = html("h2", {}, html("span", {}, goalTitle(recording, goal)), verdict);
  const formula = html("code", { class: "formula" }, automaton.formula);
  const edgeList = html("div", { class: "edges" });
  const atoms = html("div", { class: "goal" });
  const show = (step) => {
    const [state, letter] = episode.goals[step][goal];
    const before = step ? episode.goals[step - 1][goal][0] : null;
    const { words, sign, mood } = standing(recording, episode, goal, step);
    Object.assign(verdict, { textContent: `${sign} ${words}`.trim(), className: mood });
    const states = statesToDraw(automaton, before, state);
    const whole = states.length === automaton.kind.length;
    const edges = automaton.edges
      .map(([from, to, when]) => ({ from, to, when, open: from === state, taken: from === before && to === state }))
      .filter((edge) => whole || edge.open || edge.taken);
    const note = `${states.length} of its ${automaton.kind.length} states: the last, the present and some next ones.`;
    body.replaceChildren(diagram(automaton, states, edges, state), whole ? "" : html("p", { class: "faint" }, note));
    // A decided state only leads to itself.
    const rows = edges.filter((edge) => !automaton.kind[edge.from]).map(({ from, to, when, open, taken }) =>
      html("tr", { class: classes({ open, taken }) }, html("th", {}, `${from} → ${to}`), html("td", {}, html("code", {}, when))),
    );
    edgeList.replaceChildren(html("table", {}, rows));
    const chips = automaton.atoms.map((atom, bit) => {
      const holds = (letter >> bit) & 1;
      return html("li", { class: classes({ holds }) }, html("code", {}, holds ? `✓ ${atom}` : atom));
    });
    atoms.replaceChildren(html("h3", {}, "Its atoms in the last step"), html("ul", { class: "atoms" }, chips));
  };
  return { node: html("section", { class: "card goal" }, heading, formula, body, edgeList, atoms), show };
}

/** All of a small automaton's states, or those around the present one. */
function statesToDraw(automaton, before, state) {
  if (automaton.kind.length <= MOST_STATES_DRAWN) return [...automaton.kind.keys()];
  const next = automaton.edges.filter(([from]) => from === state).map(([, to]) => to);
  const near = [...new Set([state, before ?? state, ...next])].slice(0, MOST_STATES_DRAWN);
  return near.sort((one, other) => one - other);
}

/** States in a row. Edges to the right arch over them, and edges to the left under them. */
function diagram(automaton, states, edges, present) {
  const x = (state) => (states.indexOf(state) + 0.5) * STATE_PITCH;
  const drawn = edges.filter(({ from, to }) => states.includes(from) && states.includes(to));
  const bends = drawn.map(({ from, to }) => bendOf(x(to) - x(from)));
  const arrows = drawn.map(({ from, to, when, taken }) =>
    svg("g", { class: classes({ edge: true, taken }) }, svg("title", {}, when), arrow(x(from), x(to))),
  );
  const circles = states.map((state) =>
    svg(
      "g",
      { class: classes({ lit: state === present }), transform: `translate(${x(state)})` },
      svg("circle", { r: STATE_RADIUS }),
      automaton.accepting[state] && svg("circle", { r: STATE_RADIUS - 3.5 }),
      svg("text", {}, String(state)),
      svg("text", { class: "faint", y: STATE_RADIUS + 10 }, KINDS[automaton.kind[state]] || (state ? "" : "start")),
    ),
  );
  const [above, below] = [Math.max(44, ...bends.map((bend) => 14 - bend / 2)), Math.max(36, ...bends.map((bend) => 14 + bend / 2))];
  const width = states.length * STATE_PITCH;
  const frame = { class: "automaton", width, viewBox: `0 ${-above} ${width} ${above + below}` };
  return svg("svg", { ...frame, role: "img", "aria-label": `The automaton, in state ${present}` }, arrows, circles);
}

/** How far down an edge's control point lies. A longer edge clears the loops on the states that it passes. */
function bendOf(span) {
  return -Math.sign(span) * (Math.abs(span) <= STATE_PITCH ? 16 : 26 + Math.abs(span) * 0.42);
}

function arrow(from, to) {
  const rim = (centre, [x, y]) => {
    const share = (STATE_RADIUS + 1) / Math.hypot(x - centre, y);
    return [centre + (x - centre) * share, y * share];
  };
  const middle = [(from + to) / 2, bendOf(to - from)];
  const [first, last] = from === to ? [[from - 17, -46], [from + 17, -46]] : [middle, middle];
  const [start, end] = [rim(from, first), rim(to, last)];
  const turn = (Math.atan2(end[1] - last[1], end[0] - last[0]) * 180) / Math.PI;
  return [
    svg("path", { d: from === to ? `M${start}C${first} ${last} ${end}` : `M${start}Q${middle} ${end}` }),
    svg("polygon", { points: "1,0 -8,-4 -8,4", transform: `translate(${end}) rotate(${turn})` }),
  ];
}
