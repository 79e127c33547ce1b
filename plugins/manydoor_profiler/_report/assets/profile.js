// The view of one profile, and of two side by side.

function profileView(profile) {
  const { exception, refusal, watches, inner, ...otherParts } = profile.parts;
  const late = profile.parts.background?.exception;
  const sections = [
    section("Verdict", verdictView(profile.verdict), orientationView(profile)),
    watches && section("Watched values", watchesView(watches)),
    exception && section("Exception", exceptionView(exception)),
    late && section("Background exception", exceptionView(late)),
    refusal && section("Refusal", make("div.card.padded", facts(refusal))),
    inner && section("Inside it", innerView(inner)),
    section("Timeline", timelineView(profile), timelineLegend(profile)),
    section("Flame graph", flameView(profile)),
    ...eventSections(profile),
    section("Details", make("div.card", Object.entries(otherParts).map(partView))),
  ].filter(Boolean);
  const about = [profile.parts.request?.handler, profile.app, moment(profile.time), profile.id];
  return [
    make(
      "header.top",
      make("h1", outcomeBadge(profile), profile.name),
      make("p.about", about.map((text) => text && make("span", text))),
      figuresView(profile, profile.ms),
    ),
    sectionLinks(sections),
    sections,
  ];
}

/** Show the duration, and a bar of what it went on. The bar's whole width stands for `axisMs`. */
function figuresView(profile, axisMs) {
  const spent = Object.entries(profile.time_ms).filter(([, ms]) => ms > 0);
  const names = { other: "Python and the rest", debug_page: "Django's error page" };
  const key = ([name, ms]) => make("span", coloured(make("i.swatch"), name), `${names[name] ?? name} ${duration(ms)}`);
  return make(
    "div.figures",
    make("p", make("strong", duration(profile.ms))),
    make("p", make("strong", profile.queries.toLocaleString("en")), profile.queries === 1 ? " query" : " queries"),
    make(
      "div.spent",
      make("div.split", spent.map(([name, ms]) => coloured(bar("span", ms / axisMs), name))),
      make("p.legend", spent.map(key)),
    ),
    profile.time_remarks && make("p.note", profile.time_remarks),
  );
}

function sectionLinks(sections) {
  function goTo(element) {
    element.scrollIntoView();
    withProperties(element.firstChild, { tabIndex: -1 }).focus();
  }
  return make("nav", sections.map((element) => button("button", element.firstChild.textContent, () => goTo(element))));
}

function exceptionView(exception) {
  return [exception, ...(exception.causes ?? [])].map((error, depth) =>
    make(
      "div.card.padded",
      make("h3", depth > 0 && make("span.label", "Caused by "), error.type),
      error.message && make("pre", error.message),
      framesView(error.frames ?? []),
      error.outer_frames_not_kept && make("p.note", `${error.outer_frames_not_kept} outer frames were not kept.`),
    ),
  );
}

/** List frames, innermost first. Each run of libraries' frames is folded into one row. */
function framesView(frames) {
  const runs = [];
  for (const frame of [...frames].reverse()) {
    const last = runs.at(-1);
    if (!frame.app && last && !last[0].app) last.push(frame);
    else runs.push([frame]);
  }
  const line = (frame) =>
    make("p.proof", place(frame.at), make("span.label", frame.function), make("code", frame.code));
  return runs.map((run) => {
    if (run[0].app) return line(run[0]);
    return disclosure("details.plain", `${counted(run.length, "frame")} in libraries`, () => run.map(line));
  });
}

function watchesView(watches) {
  const hitView = ({ watch, at, hit, caller, values, ...outcomes }) =>
    make(
      "div.card.padded",
      make("p.proof", make("strong", watch), at !== watch && place(at)),
      make("p.about", `Hit ${hit}`, caller && `, called from ${caller}`),
      make("pre", Object.entries(values).map(([name, text]) => `${name} = ${text}`).join("\n") || "No variables"),
      facts(outcomes),
    );
  return [
    watches.hits.map(hitView),
    watches.not_shown > 0 && make("p.note", `Not kept: ${counted(watches.not_shown, "more hit")}.`),
    make("p.note", "A watch slows the work down, so judge speed in a run without it."),
  ];
}

function innerView(inner) {
  const unlisted = inner.count - inner.profiles.length;
  const row = (listed) => profileRow({ ...listed, name: `${listed.method ?? listed.kind} ${listed.url}` });
  return [
    make("div.card", inner.profiles.map(row)),
    unlisted > 0 && make("p.note", `Not listed: ${counted(unlisted, "earlier profile")}.`),
  ];
}

function partView([name, part]) {
  return disclosure("details.row.part", name, () => facts(part));
}

function comparisonView(comparison) {
  const before = page.profiles[comparison.before];
  const after = page.profiles[comparison.after];
  const sides = (view) =>
    make(
      "div.sides",
      make("div", make("h3.side", "Before"), view(before)),
      make("div", make("h3.side", "After"), view(after)),
    );
  const heading = (profile) =>
    make(
      "div.card.padded",
      make("h3", outcomeBadge(profile), profileLink("", profile.id, profile.name)),
      make("p.about", make("span", moment(profile.time)), make("span", profile.id)),
      figuresView(profile, Math.max(before.ms, after.ms)),
    );
  const queries = (profile) => {
    const sites = profile.sites.filter((site) => site.collector === "sql");
    return sites.length ? sitesView(sites) : make("p.note", "No query was recorded.");
  };
  const axisMs = Math.max(lastMoment(before), lastMoment(after));
  const sections = [
    section("What changed", make("ul.card.changes", comparison.changes.map((change) => make("li", change)))),
    section("Verdict", sides((profile) => verdictView(profile.verdict))),
    section("Timeline", sides((profile) => timelineView(profile, axisMs)), timelineLegend(before, after)),
    section("Flame graph", sides(flameView)),
    section("Queries", sides(queries)),
  ];
  return [make("header.top", make("h1", "Before and after"), sides(heading)), sectionLinks(sections), sections];
}
