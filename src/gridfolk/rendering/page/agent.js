// The chosen agent: what it does next and why, what it was paid, and what its world tells of it.

const MOST_CHOICES_IN_ORDER = 10;

/** Facts, reward terms, charts and atoms. */
function agentPanel(recording, episode, index, seek) {
  const track = episode.agents[index];
  const [rewards, facts] = [html("tbody"), html("dl", { class: "facts" })];
  const atoms = html("ul", { id: "atoms", class: "atoms" });
  const terms = track.rewards.map(([name, amounts]) => {
    let sum = 0;
    return { name, amounts, sums: amounts.map((amount) => Number((sum += amount).toFixed(9))) };
  });
  const charts = [
    track.value && chart("Estimated value", [["", track.value]], recording.colors, seek),
    track.return.some(Boolean) && chart("The world's own return", [["", track.return]], recording.colors, seek),
  ].filter(Boolean);
  const titles = ["Reward term", "last step", "so far"].map((title) => html("th", {}, title));
  const nodes = [
    track.facts.length > 0 && html("div", {}, html("h3", {}, "Facts"), facts),
    terms.length > 0 && html("table", { id: "rewards", class: "numbers" }, html("thead", {}, html("tr", {}, titles)), rewards),
    html("div", { class: "charts" }, charts.map((one) => one.node)),
    episode.atoms && html("div", {}, html("h3", {}, "The world's atoms that held in the last step"), atoms),
  ];
  const show = (step) => {
    rewards.replaceChildren(
      ...terms.map(({ name, amounts, sums }) =>
        html("tr", {}, html("th", {}, name), html("td", {}, format(amounts[step])), html("td", {}, format(sums[step]))),
      ),
    );
    facts.replaceChildren(
      ...track.facts.map(([name, values]) => html("div", {}, html("dt", {}, name), html("dd", {}, format(values[step])))),
    );
    const holding = (episode.atoms?.[step] ?? []).map((atom) => {
      // Atoms count agents from 0, which their names may not.
      const agent = recording.agents[/^player_(\d+)_/.exec(atom)?.[1]]?.name;
      const owner = agent && !atom.startsWith(`${agent}_`) && ` (${agent})`;
      return html("li", { class: "true" }, html("code", {}, atom), owner);
    });
    atoms.replaceChildren(...(holding.length ? holding : ["none"]));
    for (const one of charts) one.show(step);
  };
  return { nodes: nodes.filter(Boolean), show };
}

/** The next action, and a bar for each choice of one action head. */
function actionPanel(recording, episode, index) {
  const [agent, track] = [recording.agents[index], episode.agents[index]];
  const numbers = track.q ?? track.probabilities;
  const options = agent.actions.map((names, head) =>
    html("option", {}, /^(.+):/.exec(names.at(-1))?.[1] ?? `head ${head + 1}`),
  );
  const heads = html("select", { "aria-label": "Action head", onchange: () => show(shown) }, options);
  // The box keeps one height, or all below it would jump as the allowed actions change.
  const lines = Math.min(Math.max(...agent.actions.map((names) => names.length)), MOST_CHOICES_IN_ORDER);
  const letters = agent.actions.flat().reduce((most, name) => Math.max(most, name.length), 0);
  const box = html("div", { style: `height: ${24 * lines + 2}px; --names: ${Math.min(14 + 1.3 * letters, 60)}%` });
  const title = html("h3", {}, track.q ? "Q-values" : "Action probabilities", options.length > 1 && heads);
  byId("name").textContent = agent.name;
  byId("role").textContent = `policy: ${episode.players[index]}`;
  byId("reasons").replaceChildren(...(numbers ? [title, box] : []));
  let shown = 0;
  const show = (step) => {
    shown = step;
    const action = track.action?.[step];
    const names = action?.map((choice, head) => agent.actions[head][choice]).join(", ");
    const idle = step === episode.length ? "The episode is over." : "Out of play.";
    byId("action").replaceChildren(...(action ? ["Next action: ", html("b", {}, names)] : [idle]));
    const head = heads.selectedIndex;
    const first = agent.actions.slice(0, head).flat().length;
    const choices = (numbers?.[step] ? agent.actions[head] : []).map((name, choice) => ({
      name,
      number: numbers[step][first + choice],
      taken: choice === action[head],
    }));
    box.replaceChildren(choiceTable(choices, Boolean(track.q)));
    const taken = box.querySelector(".taken");
    box.scrollTop = taken ? taken.offsetTop + taken.offsetHeight - box.clientHeight : 0;
  };
  return { show };
}

/** A long table lists only the allowed actions, the best first. */
function choiceTable(choices, areQ) {
  const allowed = choices.filter(({ number }) => number !== null).sort((one, other) => other.number - one.number);
  // Q-values have no natural zero, so their bars run from the lowest to the highest.
  const [low, high] = areQ ? [allowed.at(-1)?.number, allowed[0]?.number] : [0, 1];
  const rows = (choices.length > MOST_CHOICES_IN_ORDER ? allowed : choices).map(({ name, number, taken }) => {
    const share = number === null ? 0 : high > low ? (number - low) / (high - low) : 1;
    const text = number === null ? "masked" : areQ ? format(number) : `${(100 * number).toFixed(1)}%`;
    return html(
      "tr",
      { class: classes({ taken, barred: number === null }) },
      html("th", {}, name),
      html("td", {}, html("div", { class: "bar", style: `width: ${100 * share}%` })),
      html("td", {}, text),
    );
  });
  return html("table", { class: "choices" }, rows);
}
