// The timeline: one row for each line that made events, in the order in which each began.

const TIMELINE_ROWS = 12;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

function firstMoment(site) {
  return Math.min(...site.entries.map((entry) => entry.at_ms));
}

/** Return when an entry's last event ended. An older profile has only the start of its first repeat. */
function knownEnd(entry) {
  if (entry.count === 1) return entry.at_ms + (entry.ms ?? 0);
  return entry.end_ms ?? entry.at_ms;
}

/** Return the latest moment that a profile knows of. */
function lastMoment(profile) {
  const entries = profile.sites.flatMap((site) => site.entries);
  return Math.max(profile.total_ms, ...entries.map(knownEnd), 0.1);
}

/** Draw a profile's events on an axis that is `axisMs` long. */
function timelineView(profile, axisMs = lastMoment(profile)) {
  if (!profile.sites.length) return make("p.note", "No query, call or log message was recorded.");
  const inOrder = [...profile.sites].sort((a, b) => firstMoment(a) - firstMoment(b));
  const longest = [...inOrder].sort((a, b) => hasFailed(b) - hasFailed(a) || b.ms - a.ms).slice(0, TIMELINE_ROWS);
  const few = inOrder.filter((site) => longest.includes(site));
  const ticks = TICKS.map((tick) => make("span", duration(tick * axisMs)));
  const lateMs = profile.total_ms - profile.ms;
  const whole = make(
    "div.track",
    bar("span.mark.whole", profile.ms / axisMs),
    lateMs > 0 && bar("span.mark.whole.late", lateMs / axisMs, profile.ms / axisMs),
  );
  const wholeName = lateMs > 0 ? "The response, then background work" : `The whole ${profile.kind}`;
  return make(
    "div.card.timeline",
    make("div.lane.axis", make("span"), make("div.ticks", ticks), make("span")),
    make("div.lane", make("span.what", wholeName), whole, make("span.figure", duration(profile.total_ms))),
    shortList(inOrder, few, (site) => laneView(site, axisMs)),
  );
}

function laneView(site, axisMs) {
  const what = make(
    "span.what",
    coloured(make("span.tag", site.collector), site.collector),
    site.place && make("code", fileName(site.place)),
    make("span.label", site.entries[0].short),
  );
  const figures = [site.count > 1 && site.count.toLocaleString("en"), site.ms > 0 && duration(site.ms)];
  const summary = [
    what,
    coloured(make("div.track", site.entries.map((entry) => markView(entry, axisMs))), site.collector),
    make("span.figure", figures.filter(Boolean).join(" in ")),
  ];
  return disclosure("details.row", make("div.lane", summary), () => [
    site.place && make("p.proof", place(site.place), make("code", site.code)),
    site.entries.map(entryView),
  ]);
}

/** Draw an entry. Of repeats, only the start of the first and the end of the last are known. */
function markView(entry, axisMs) {
  const mark = bar("span.mark", (knownEnd(entry) - entry.at_ms) / axisMs, entry.at_ms / axisMs);
  if (entry.count > 1) mark.classList.add("end_ms" in entry ? "repeats" : "first");
  if (isFailure(entry)) mark.classList.add("failed");
  return mark;
}

/** Explain the marks that the timelines of some profiles use. */
function timelineLegend(...profiles) {
  const entries = profiles.flatMap((profile) => profile.sites).flatMap((site) => site.entries);
  const repeats = entries.filter((entry) => entry.count > 1);
  const key = (selector, text) => make("span", coloured(make(selector), "sql"), text);
  return make(
    "p.legend",
    entries.length > 0 && key("i.mark", "one event"),
    repeats.some((entry) => "end_ms" in entry) &&
      key("i.mark.repeats", "from the first repeat to the last, with other work in between"),
    repeats.some((entry) => !("end_ms" in entry)) &&
      key("i.mark.first", "the first of several; when the others ran was not recorded"),
  );
}
