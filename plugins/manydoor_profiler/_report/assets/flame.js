// The flame graph. Callers are above what they call, and a frame's width is its share of the sampled time.

// Narrower frames are drawn once a zoom has widened them.
const NARROWEST_FRAME = 0.002;
const ENOUGH_SAMPLES = 10;
const FLAME_KINDS = {
  project: "the project's lines",
  library: "libraries",
  sql: "queries",
  call: "other calls",
  waiting: "waiting",
};

/** Label a frame with its most telling words first, since a narrow frame shows only those. */
function frameLabel(node) {
  if (node.place && node.name) return [make("span", node.name), make("small", fileName(node.place))];
  if (node.place) return [make("span", fileName(node.place)), make("small", node.code)];
  if (node.kind !== "library") return [make("span", node.name), make("small", duration(node.ms))];
  const names = node.name.split(".");
  return [make("span", names.slice(-2).join(".")), make("small", names.slice(0, -2).join("."))];
}

function flameView(profile) {
  if (!profile.flame) {
    const reason = profile.samples === null ? "The release that recorded it took none." : "Quick work has none.";
    return make("p.note", `This profile has no samples. ${reason}`);
  }
  const caution = profile.samples < ENOUGH_SAMPLES ? ", which is too few to trust the widths" : "";
  const lead = `From ${counted(profile.samples, "sample")}${caution}. Frames are in order of size, not of time.`;
  return [make("p.note.lead", lead), flameGraph(profile.flame)];
}

function flameGraph(root) {
  const parents = new Map();
  const kinds = new Set();
  (function visit(node) {
    kinds.add(node.kind);
    for (const child of node.children) {
      parents.set(child, node);
      visit(child);
    }
  })(root);

  const graph = withProperties(make("div.flame"), { role: "group", ariaLabel: "Flame graph" });
  const caption = make("div.caption");
  const buttons = new Map();

  function describe(node) {
    const figures = `${duration(node.ms)}, ${percent(node.ms / root.ms)}`;
    const where = node.place && [place(node.place), make("code", node.code)];
    caption.replaceChildren(make("p.proof", make("strong", figures), node.name && make("span", node.name), where));
  }

  // The graph is one stop for the Tab key, and the arrow keys move within it.
  function select(node) {
    for (const [other, element] of buttons) element.tabIndex = other === node ? 0 : -1;
    describe(node);
  }

  function neighbour(node, key) {
    const siblings = parents.get(node)?.children ?? [];
    const position = siblings.indexOf(node);
    return {
      ArrowUp: parents.get(node),
      ArrowDown: node.children.find((child) => buttons.has(child)),
      ArrowLeft: siblings[position - 1],
      ArrowRight: siblings[position + 1],
    }[key];
  }

  function frame(node) {
    const element = ofKind(button("button.frame", frameLabel(node), () => zoom(node).focus()), node.kind);
    element.ariaLabel = visible(`${node.name} ${node.place ?? ""} ${duration(node.ms)}`);
    element.onfocus = () => select(node);
    // Not `pointerenter`, which also fires when a zoom by keyboard puts a frame under a resting mouse.
    element.onpointermove = () => describe(node);
    element.onkeydown = (event) => {
      if (event.key === "Escape") zoom(root).focus();
      if (!event.key.startsWith("Arrow")) return;
      event.preventDefault();
      buttons.get(neighbour(node, event.key))?.focus();
    };
    buttons.set(node, element);
    return element;
  }

  function branch(node, share, leastMs) {
    const wide = node.children.filter((child) => child.ms >= leastMs && child.ms > 0);
    const element = bar("div.branch", share);
    element.append(frame(node), make("div.callees", wide.map((child) => branch(child, child.ms / node.ms, leastMs))));
    return element;
  }

  /** Give a frame the whole width, below its callers. Return its button. */
  function zoom(node) {
    buttons.clear();
    const callers = [];
    for (let caller = parents.get(node); caller; caller = parents.get(caller)) callers.unshift(frame(caller));
    graph.replaceChildren(make("div.callers", callers), branch(node, 1, node.ms * NARROWEST_FRAME));
    select(node);
    return buttons.get(node);
  }

  zoom(root);
  const keys = Object.entries(FLAME_KINDS).filter(([kind]) => kinds.has(kind));
  return [make("div.card", graph, caption), flameLegend(keys)];
}

function flameLegend(keys) {
  const key = ([kind, text]) => make("span", ofKind(make("i.swatch"), kind), text);
  return make("p.legend", keys.map(key), make("span", "Click or Enter zooms, and Escape returns."));
}
