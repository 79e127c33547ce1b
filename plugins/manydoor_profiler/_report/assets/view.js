// Starts the page as the view of `profiler_get`. The reply names a profile, and the view fetches the rest.

// In a conversation it scrolls within this height, so that it does not push the answer out of sight.
const INLINE_HEIGHT = 640;

const hostContext = {};
// It counts what was asked for, so that a slow answer does not replace a later one.
let turn = 0;
let firstId;

const host = connectToHost({
  "ui/notifications/tool-result": showResult,
  "ui/notifications/tool-cancelled": () => draw(make("p.note", "The call was cancelled.")),
  "ui/notifications/host-context-changed": followHost,
});
const expand = button("button.expand", "", toggleFullScreen);

function draw(...view) {
  turn += 1;
  document.querySelector("main").replaceChildren(make("div", expand, view));
  scrollTo(0, 0);
}

function textOf(result) {
  return result.content?.find((block) => block.type === "text")?.text ?? "There is no result.";
}

function showResult(result) {
  const report = result.structuredContent;
  if (result.isError || !report?.profile) return draw(make("pre", textOf(result)));
  firstId = report.profile.id;
  showProfile(firstId, report.verdict ? make("pre", report.verdict) : facts(report.detail));
}

/** Draw a profile. If the host or a rule refuses its data, say so, and draw `fallback`. */
async function showProfile(id, fallback) {
  const asked = ++turn;
  const back = id !== firstId && button("button.back", "← Back", () => showProfile(firstId));
  let view;
  try {
    const result = await host.request("tools/call", { name: "profiler_view_data", arguments: { id } });
    if (result.isError) throw new Error(textOf(result));
    view = profileView(result.structuredContent.profile);
  } catch (error) {
    view = [make("p.note", `The whole profile cannot be shown. ${error.message}`), fallback];
  }
  if (turn === asked) draw(back, view);
}

/** Link to a profile, which is fetched when the link is followed. A frame's "#" would lead out of it. */
function profileLink(selector, id, ...children) {
  return button("button" + selector, children, () => showProfile(id));
}

function followHost(changes) {
  const { theme, displayMode, availableDisplayModes } = Object.assign(hostContext, changes);
  document.documentElement.style.colorScheme = theme ?? "";
  expand.hidden = !availableDisplayModes?.includes("fullscreen");
  expand.textContent = displayMode === "fullscreen" ? "Leave full screen" : "Full screen";
}

async function toggleFullScreen() {
  const wanted = hostContext.displayMode === "fullscreen" ? "inline" : "fullscreen";
  const { mode } = await host.request("ui/request-display-mode", { mode: wanted });
  followHost({ displayMode: mode });
}

function reportHeight() {
  if (hostContext.displayMode === "fullscreen") return;
  const height = Math.min(Math.ceil(document.body.getBoundingClientRect().height), INLINE_HEIGHT);
  host.notify("ui/notifications/size-changed", { height });
}

async function start() {
  followHost({});
  draw(make("p.note", "Waiting for the profile…"));
  const greeting = await host.request("ui/initialize", {
    protocolVersion: "2026-01-26",
    appInfo: { name: "manydoor-profiler", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
  });
  followHost(greeting.hostContext);
  host.notify("ui/notifications/initialized");
  new ResizeObserver(reportHeight).observe(document.body);
}

start();
