// The verdict: what went wrong and where the time went, each with its source.

// A query, an HTTP call or a Redis command starts with its verb in capitals.
const STATEMENT = /^[A-Z]{3,} /;

function verdictView(verdict) {
  return [
    verdict.points.map(pointView),
    verdict.remarks.map((remark) => make("p.remark", remark)),
    verdict.blind_spots.length > 0 &&
      make("div.unseen", make("h3", "What was not recorded"), verdict.blind_spots.map((text) => make("p", text))),
  ];
}

function pointView(point) {
  // An excerpt shows the point's own line, so that is not quoted again.
  const isShown = (line) => point.excerpt && line.place === point.place && !line.text;
  const isCause = "share" in point;
  const card = make(
    "article.point",
    make(
      "header",
      isCause && make("span.share", percent(point.share), make("small", duration(point.ms))),
      make("h3", point.headline),
    ),
    point.excerpt && excerptView(point.place, point.excerpt),
    point.proof.filter((line) => !isShown(line)).map(proofView),
  );
  card.dataset.topic = point.topic;
  return card;
}

function excerptView(where, excerpt) {
  const guilty = Number(where.split(":").at(-1));
  const lines = excerpt.text.split("\n").map((text, index) => {
    const number = excerpt.first + index;
    return make(number === guilty ? "div.line.guilty" : "div.line", make("span.number", number), make("code", text));
  });
  return make("figure.excerpt", make("figcaption", place(where)), lines);
}

function proofView(line) {
  const selector = line.text.startsWith("Cure:") ? "p.proof.cure" : "p.proof";
  if (!line.place) return make(selector, STATEMENT.test(line.text) ? make("code", line.text) : line.text);
  return make(selector, line.text && make("span.label", line.text), place(line.place), make("code", line.code));
}

/** Show the code that probably made the outcome. It starts open for work that went wrong. */
function orientationView(profile) {
  const text = profile.verdict.orientation;
  if (!text) return null;
  const details = disclosure("details.plain", "Where to look next", () => make("pre.listing", text));
  return withProperties(details, { open: ["failed", "refused"].includes(outcome(profile)) });
}
