// The index: the worst of many profiles, and a list of those that this file holds.

const CAUSE_HEADINGS = { errors: "Errors", repeated: "Repeated calls", hot_lines: "Hot lines" };
const WORK_HEADINGS = { endpoints: "Endpoints", tests: "Tests", jobs: "Jobs", commands: "Commands", blocks: "Blocks" };
const ORDERS = {
  "Newest first": (a, b) => b.id.localeCompare(a.id),
  "Slowest first": (a, b) => b.ms - a.ms,
  "Most queries first": (a, b) => b.queries - a.queries,
};

function indexView(index) {
  const profiles = Object.values(page.profiles);
  const ranked = (headings, row) =>
    Object.entries(headings)
      .filter(([name]) => name in index.ranking)
      .map(([name, heading]) => make("div.card", make("h3.heading", heading), index.ranking[name].map(row)));
  const causes = ranked(CAUSE_HEADINGS, causeRow);
  const sections = [
    causes.length > 0 && section("What to fix", causes),
    section("Slowest on average", ranked(WORK_HEADINGS, workRow)),
    section("Profiles", listView(profiles)),
  ].filter(Boolean);
  const leftOut = index.total - profiles.length;
  const holds = leftOut
    ? `This file holds ${profiles.length} of them: the worst, and then the newest. For one of the other ` +
      `${leftOut.toLocaleString("en")}, call profiler_report with its id, or with a filter such as name or since.`
    : "This file holds them all.";
  const title = counted(index.total, index.is_filtered ? "matching profile" : "profile");
  const header = make("header.top", make("h1", title), make("p.about", holds), make("p.about", index.note));
  return [header, sectionLinks(sections), sections];
}

function causeRow(cause) {
  const [where, ...code] = cause.at?.split("  ") ?? [];
  const source = where && [place(where), make("code", code.join("  "))];
  const about = cause.estimated_profiles ? "about " : "";
  const totalMs = cause.total_ms ?? cause.estimated_total_ms;
  return profileLink(
    ".row.listed",
    cause.id,
    make("span.name", cause.what, make("small", make("span", cause.worst), source)),
    make("span.figure", about + counted(cause.profiles ?? cause.estimated_profiles, "profile")),
    totalMs && make("strong.figure", `${about}${duration(totalMs)} in all`),
  );
}

function workRow(work) {
  const failures = work.failed > 0 && make("span.badge.failed", `${work.failed} failed`);
  // A route may be a pattern that tells little.
  const slowest = page.profiles[work.id];
  const example = slowest?.kind === "request" && slowest.name !== work.name && make("small", slowest.name);
  return profileLink(
    ".row.listed",
    work.id,
    make("span.name", work.name, failures, example),
    make("span.figure", counted(work.count, "run")),
    make("span.figure", counted(Math.round(work.mean_queries), "query", "queries")),
    make("span.figure", `up to ${duration(work.max_ms)}`),
    make("strong.figure", duration(work.mean_ms)),
  );
}

/** Make a row of a profile, or of the little that an outer profile lists of it. */
function profileRow(profile) {
  const headline = page.profiles[profile.id]?.verdict.points[0]?.headline;
  return profileLink(
    ".row.listed",
    profile.id,
    make("span.name", outcomeBadge(profile), profile.name, headline && make("small", headline)),
    make("span.figure", profile.time && moment(profile.time).slice(5)),
    make("span.figure", counted(profile.queries, "query", "queries")),
    make("strong.figure", duration(profile.ms)),
  );
}

function listView(profiles) {
  const choice = (ariaLabel, options) =>
    withProperties(make("select", [...new Set(options)].map((option) => make("option", option))), { ariaLabel });
  const search = withProperties(make("input"), {
    type: "search",
    placeholder: "Filter by name, status, cause or file",
    ariaLabel: "Filter",
  });
  const kind = choice("Kind", ["Any kind", ...profiles.map((profile) => profile.kind)]);
  const ending = choice("Outcome", ["Any outcome", ...profiles.map(outcome)]);
  const order = choice("Order", Object.keys(ORDERS));
  const rows = make("div.card");
  const count = withProperties(make("p.note"), { role: "status" });

  function matches(profile) {
    const causes = profile.verdict.points.flatMap((point) => [point.headline, point.place]);
    const text = [profile.name, profile.status, profile.app, profile.id, ...causes].join(" ").toLowerCase();
    const hasWords = search.value.toLowerCase().split(" ").every((word) => text.includes(word));
    const allows = (select, value) => select.selectedIndex === 0 || select.value === value;
    return hasWords && allows(kind, profile.kind) && allows(ending, outcome(profile));
  }

  function update() {
    const found = profiles.filter(matches).sort(ORDERS[order.value]);
    rows.replaceChildren(...found.map(profileRow));
    count.textContent = `${found.length} of the ${profiles.length} in this file`;
  }

  update();
  return [withProperties(make("div.filters", search, kind, ending, order), { oninput: update }), count, rows];
}
