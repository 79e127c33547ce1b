// Shows the profile that the address names after its "#", or else the page's own view.

/** Link to a profile if this file holds it. */
function profileLink(selector, id, ...children) {
  if (!Object.hasOwn(page.profiles, id)) {
    return withProperties(make("span" + selector, children), { title: "This file does not hold it." });
  }
  return withProperties(make("a" + selector, children), { href: "#" + encodeURIComponent(id) });
}

function homeView() {
  if (page.index) return { title: "Profiles", view: indexView(page.index) };
  if (page.comparison) return { title: "Before and after", view: comparisonView(page.comparison) };
  const profile = page.profiles[page.profile];
  return { title: profile.name, view: profileView(profile) };
}

// It is built once, so that its filters and its scroll position are still there on the way back.
const home = { ...homeView(), scrolled: 0 };
let isAtHome = false;

function show() {
  if (isAtHome) home.scrolled = scrollY;
  const id = location.hash.slice(1);
  isAtHome = !Object.hasOwn(page.profiles, id) || id === page.profile;
  let { title, view } = home;
  if (!isAtHome) {
    const back = withProperties(make("a.back", "← ", home.title), { href: "#home" });
    title = page.profiles[id].name;
    view = [back, profileView(page.profiles[id])];
  }
  const footer = make("footer", `Made by Manydoor's profiler at ${moment(page.made)}.`);
  document.title = visible(title);
  document.querySelector("main").replaceWith(make("main", view, footer));
  scrollTo(0, isAtHome ? home.scrolled : 0);
}

addEventListener("hashchange", show);
show();
