// Queries and other events, by the line that made them.

const SITES_AT_FIRST = 8;
// These keys of an entry have a place of their own. Any other is listed by its name.
const LAID_OUT = ["text", "short", "count", "ms", "max_ms", "at_ms", "end_ms", "site"];
const HEADINGS = { sql: "Queries", http: "HTTP calls", subprocess: "Subprocesses" };

function isFailure(entry) {
  const isLoggedError = ["ERROR", "CRITICAL"].includes(entry.level);
  return "error" in entry || "exit_status" in entry || entry.status >= 400 || isLoggedError;
}

function hasFailed(site) {
  return site.entries.some(isFailure);
}

/** Return a section for each collector, with the queries first. */
function eventSections(profile) {
  const collectors = new Set(profile.sites.map((site) => site.collector));
  collectors.delete("debug_page"); // Its one event is in the timeline.
  return [...collectors].sort((a, b) => (b === "sql") - (a === "sql")).map((collector) => {
    const heading = HEADINGS[collector] ?? collector[0].toUpperCase() + collector.slice(1);
    return section(heading, sitesView(profile.sites.filter((site) => site.collector === collector)));
  });
}

function sitesView(sites) {
  const longestMs = Math.max(...sites.map((site) => site.ms));
  const few = sites.filter((site, index) => index < SITES_AT_FIRST || site.is_repeated || hasFailed(site));
  return make("div.card", shortList(sites, few, (site) => siteView(site, longestMs)));
}

function siteView(site, longestMs) {
  const [main] = site.entries;
  // A relation that is loaded once needs no cure.
  const cures = new Set(site.is_repeated ? site.entries.map((entry) => entry.cure).filter(Boolean) : []);
  const others = site.entries.length - 1;
  const summary = make(
    "div.site",
    make(
      "div.figure",
      make("strong", `${site.count.toLocaleString("en")}×`),
      site.ms > 0 && make("span", duration(site.ms)),
      site.ms > 0 && coloured(bar("span.meter", site.ms / longestMs), site.collector),
    ),
    make(
      "div",
      make(
        "p.proof",
        site.place ? place(site.place) : make("span.label", "Library code"),
        site.is_repeated && make("span.badge.repeated", "repeated"),
        hasFailed(site) && make("span.badge.failed", "error"),
        make("code", site.code),
      ),
      make("p.statement", main.level && `${main.level} `, main.short, others > 0 && make("em", ` and ${others} more`)),
      [...cures].map((cure) => make("p.proof.cure", `Cure: ${cure}`)),
    ),
  );
  return disclosure("details.row", summary, () => site.entries.map(entryView));
}

function entryView(entry) {
  const figures = [
    counted(entry.count, "time"),
    `${entry.count > 1 ? "first at" : "at"} ${duration(entry.at_ms)}`,
    "ms" in entry && `took ${duration(entry.ms)}`,
    "max_ms" in entry && entry.count > 1 && `the longest ${duration(entry.max_ms)}`,
  ];
  const rest = Object.fromEntries(Object.entries(entry).filter(([name]) => !LAID_OUT.includes(name)));
  return make(
    "div.entry",
    make("p.note", figures.filter(Boolean).join(", ")),
    make("pre", entry.text),
    facts(rest),
  );
}
