// The page's state, which is an episode, a step and an agent, and the controls that change it.

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16];

class Player {
  constructor(recording) {
    Object.assign(this, { recording, episodeIndex: 0, step: 0, agent: 0, playing: false, panels: [], marks: [] });
    this.seek = (step) => {
      this.setPlaying(false);
      this.show(step);
    };
    this.map = new MapView(byId("map"), recording, (agent) => this.inspect(agent));
    this.hasMap = recording.episodes.some((episode) => episode.size);
    this.build();
    this.listen();
    this.chooseEpisode(0);
  }

  get episode() {
    return this.recording.episodes[this.episodeIndex];
  }

  build() {
    const { title, about, episodes, legend, outlines, fps } = this.recording;
    document.title = `${title}: replay`;
    byId("title").textContent = title;
    byId("about").textContent = about;
    byId("board").hidden = byId("viewing").hidden = !this.hasMap;
    // The map stays in sight while the other column scrolls.
    if (this.hasMap) byId("details").append(byId("series"));
    byId("episodes").append(
      ...episodes.map(({ label, verdict }, index) => html("button", { title: verdict, onclick: () => this.chooseEpisode(index) }, label)),
    );
    byId("legend").append(...legend.map(([name, look]) => html("li", {}, icon(outlines, look), name)));
    const shade = { shape: "square", color: [208, 210, 213], label: "" };
    byId("legend").append(html("li", { id: "shade" }, icon(outlines, shade), "out of view"));
    byId("speed").append(...SPEEDS.map((speed) => html("option", { value: speed * fps }, `${format(speed * fps)} steps/s`)));
    byId("speed").selectedIndex = SPEEDS.indexOf(1);
  }

  listen() {
    const { episodes, agents } = this.recording;
    const toMark = (marks) => this.seek(marks?.step ?? this.step);
    const changeSpeed = (by) => {
      byId("speed").selectedIndex = Math.max(0, Math.min(byId("speed").selectedIndex + by, SPEEDS.length - 1));
    };
    const keys = {
      " ": () => this.setPlaying(!this.playing),
      ArrowLeft: (event) => this.seek(this.step - (event.shiftKey ? 10 : 1)),
      ArrowRight: (event) => this.seek(this.step + (event.shiftKey ? 10 : 1)),
      Home: () => this.seek(0),
      End: () => this.seek(Infinity),
      "-": () => changeSpeed(-1),
      "+": () => changeSpeed(1),
      "=": () => changeSpeed(1),
      "[": () => toMark(this.marks.findLast(({ step }) => step < this.step)),
      "]": () => toMark(this.marks.find(({ step }) => step > this.step)),
      v: () => byId("view").click(),
      a: () => this.inspect((this.agent + 1) % agents.length),
      e: () => this.chooseEpisode((this.episodeIndex + 1) % episodes.length),
      t: () => setTheme(document.documentElement.dataset.theme !== "dark"),
    };
    document.onkeydown = (event) => {
      // Some keyboards type brackets with Alt or AltGr. Other such chords are the browser's.
      const chord = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(event.key));
      if (chord || !Object.hasOwn(keys, event.key)) return;
      event.preventDefault();
      keys[event.key](event);
    };
    byId("play").onclick = keys[" "];
    byId("back").onclick = keys.ArrowLeft;
    byId("forward").onclick = keys.ArrowRight;
    byId("theme").onclick = keys.t;
    byId("timeline").oninput = (event) => this.seek(event.target.valueAsNumber);
    window.onresize = byId("view").onchange = () => this.show(this.step);
  }

  chooseEpisode(index) {
    this.episodeIndex = index;
    const { recording, episode } = this;
    press(byId("episodes"), index);
    byId("verdict").textContent = `${episode.verdict}.`;
    byId("cut").hidden = episode.steps === episode.length;
    byId("cut").textContent = `To keep this page small, it holds the first ${episode.steps} of this episode's ${episode.length} steps.`;
    byId("timeline").max = episode.steps;
    this.charts = seriesCharts(episode.series, recording.colors, this.seek);
    byId("series").replaceChildren(...this.charts.map((one) => one.node));
    const sprites = spritesAt(recording, episode, 0);
    this.signs = recording.agents.map(() => html("span"));
    byId("agents").replaceChildren(
      ...recording.agents.map(({ name }, agent) => {
        const look = sprites.find((sprite) => sprite.look.agent === agent)?.look;
        const picture = look && icon(recording.outlines, look);
        return html("button", { onclick: () => this.inspect(agent) }, picture, name, this.signs[agent]);
      }),
    );
    this.step = 0;
    this.chooseAgent(this.agent);
  }

  /** The map starts plain, and singles an agent out once the reader asks for one. */
  inspect(agent) {
    byId("view").checked = true;
    this.chooseAgent(agent);
  }

  chooseAgent(agent) {
    this.agent = agent;
    const { recording, episode } = this;
    press(byId("agents"), agent);
    const goals = goalsOf(recording, agent);
    const details = agentPanel(recording, episode, agent, this.seek);
    const goalPanels = goals.map((goal) => goalPanel(recording, episode, goal));
    byId("agent").replaceChildren(...details.nodes);
    byId("goals").replaceChildren(...goalPanels.map((panel) => panel.node));
    this.panels = [actionPanel(recording, episode, agent), details, ...goalPanels, ...this.charts];
    this.markTimeline(goals);
    this.show(this.step);
  }

  /** One mark for each step at which a state changed. Those of the chosen agent's goals stand out. */
  markTimeline(goals) {
    const marks = new Map();
    for (const { step, goal, text } of stateChanges(this.recording, this.episode)) {
      const mark = marks.get(step) ?? { step, title: `Step ${step}`, chosen: false };
      marks.set(step, { step, title: `${mark.title}\n${text}`, chosen: mark.chosen || goals.includes(goal) });
    }
    this.marks = [...marks.values()];
    byId("marks").replaceChildren(
      ...this.marks.map(({ step, title, chosen }) => {
        const style = `left: ${(100 * step) / this.episode.steps}%`;
        return html("button", { class: classes({ chosen }), title, style, tabindex: -1, onclick: () => this.seek(step) });
      }),
    );
  }

  show(wanted) {
    const { recording, episode } = this;
    const step = (this.step = Math.max(0, Math.min(wanted, episode.steps)));
    byId("timeline").value = step;
    byId("clock").textContent = `step ${step} of ${episode.length}`;
    byId("caption").textContent = episode.caption[step];
    if (this.hasMap) this.map.draw(episode, step, this.agent, byId("view").checked);
    byId("shade").hidden = !(byId("view").checked && episode.agents[this.agent].view[step]);
    for (const panel of this.panels) panel.show(step);
    recording.goals.forEach(({ agent, designer }, goal) => {
      const { sign, mood } = standing(recording, episode, goal, step);
      if (!designer) Object.assign(this.signs[agent], { textContent: sign, className: mood });
    });
  }

  setPlaying(playing) {
    cancelAnimationFrame(this.request);
    this.playing = playing;
    byId("play").textContent = playing ? "Pause" : "Play";
    if (!playing) return;
    if (this.step === this.episode.steps) this.show(0);
    let [before, due] = [null, 0];
    const tick = (now) => {
      // A hidden tab gets no frames, and should not leap ahead when it returns.
      due += (Math.min(now - (before ?? now), 250) / 1000) * byId("speed").value;
      before = now;
      if (due >= 1) this.show(this.step + Math.floor(due));
      due %= 1;
      if (this.step === this.episode.steps) this.setPlaying(false);
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }
}

function press(group, index) {
  [...group.children].forEach((button, at) => button.setAttribute("aria-pressed", at === index));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
}

async function start() {
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  darkness.onchange = () => setTheme(darkness.matches);
  setTheme(darkness.matches);
  const packed = new Blob([bytesOf(byId("recording").textContent)]);
  const recording = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  byId("page").hidden = false;
  new Player(recording);
  byId("status").hidden = true;
}

start().catch((error) => {
  byId("status").textContent = `This recording cannot be shown: ${error}`;
  throw error;
});
