// The chosen agent: what it does next and why, what it was paid, and what its world tells of it.

const MOST_CHOICES_IN_ORDER = 10;

function agentPanel(recording, episode, index, seek) {
  const [agent, track] = [recording.agents[index], episode.agents[index]];
  const heads = html("div", { class: "heads" });
  const [rewards, facts] = [html("tbody"), html("dl", { class: "facts" })];
  const atoms = html("ul", { id: "atoms", class: "atoms" });
  const terms = track.rewards.map(([name, amounts]) => {
    let sum = 0;
    return { name, amounts, sums: amounts.map((amount) => Number((sum += amount).toFixed(9))) };
  });
  const charts = [
    track.value && chart("Value, as the agent estimates it", [["", track.value]], recording.colors, seek),
    track.return.some(Boolean) && chart("Return from the world, so far", [["", track.return]], recording.colors, seek),
  ].filter(Boolean);
  const titles = ["Reward term", "last step", "so far"].map((title) => html("th", {}, title));
  const kind = track.q ? "Q-values" : "Action probabilities";
  const nodes = [
    track.facts.length > 0 && html("div", {}, html("h3", {}, "Facts"), facts),
    terms.length > 0 && html("table", { id: "rewards", class: "numbers" }, html("thead", {}, html("tr", {}, titles)), rewards),
    html("div", { class: "charts" }, charts.map((one) => one.node)),
    (track.q || track.probabilities) && html("div", {}, html("h3", {}, kind), heads),
    episode.atoms && html("div", {}, html("h3", {}, "The world's atoms that held in the last step"), atoms),
  ];
  byId("name").textContent = agent.name;
  byId("role").textContent = `in the group ${agent.group}`;
  const show = (step) => {
    const action = track.action?.[step];
    const names = action?.map((choice, head) => agent.actions[head][choice]).join(", ");
    const idle = track.active[step] ? "The episode is over." : "Out of play.";
    byId("action").replaceChildren(...(action ? ["Next action: ", html("b", {}, names)] : [idle]));
    heads.replaceChildren(...choiceTables(agent, track, step));
    rewards.replaceChildren(
      ...terms.map(({ name, amounts, sums }) =>
        html("tr", {}, html("th", {}, name), html("td", {}, format(amounts[step])), html("td", {}, format(sums[step]))),
      ),
    );
    facts.replaceChildren(
      ...track.facts.map(([name, values]) => html("div", {}, html("dt", {}, name), html("dd", {}, format(values[step])))),
    );
    const holding = (episode.atoms?.[step] ?? []).map((atom) => html("li", {}, html("code", {}, atom)));
    atoms.replaceChildren(...(holding.length ? holding : ["none"]));
    for (const one of charts) one.show(step);
  };
  return { nodes: nodes.filter(Boolean), show };
}

/** A table of bars for each action head. A long one lists the allowed actions, the best first. */
function choiceTables(agent, track, step) {
  const numbers = (track.q ?? track.probabilities)?.[step];
  let first = 0;
  return (numbers ? agent.actions : []).map((names, head) => {
    let choices = names.map((name, choice) => ({
      name,
      number: numbers[first + choice],
      taken: choice === track.action[step][head],
    }));
    first += names.length;
    const allowed = choices.filter(({ number }) => number !== null).sort((one, other) => other.number - one.number);
    if (choices.length > MOST_CHOICES_IN_ORDER) choices = allowed;
    // Q-values have no natural zero, so their bars run from the lowest to the highest.
    const [low, high] = track.q ? [allowed.at(-1)?.number, allowed[0]?.number] : [0, 1];
    const rows = choices.map(({ name, number, taken }) => {
      const share = number === null ? 0 : high > low ? (number - low) / (high - low) : 1;
      const text = number === null ? "masked" : track.q ? format(number) : `${(100 * number).toFixed(1)}%`;
      return html(
        "tr",
        { class: classes({ taken, barred: number === null }) },
        html("th", {}, name),
        html("td", {}, html("div", { class: "bar", style: `width: ${100 * share}%` })),
        html("td", {}, text),
      );
    });
    return html("table", { class: "choices" }, rows);
  });
}
