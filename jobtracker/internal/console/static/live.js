// @ts-check
// Keeps a page current: fetches it again as often as it asks, and changes only
// what differs, so that focus, scrolling and half-typed searches stay put.

const patienceMs = 20_000;

/** @param {Node | null} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * Makes old like fresh. Forms, and whether a detail is open, are the visitor's.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (old.isEqualNode(fresh) || old instanceof HTMLFormElement) {
    return;
  } else if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
}

/**
 * Pairs children by ID, and those that have none by position.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  const rest = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const id = idOf(child);
    const at = rest.findIndex((node) => idOf(node) === id);
    if (at < 0 || (at > 0 && !id)) {
      old.insertBefore(child, rest[0] ?? null);
      continue;
    }
    rest.splice(0, at).forEach((node) => node.remove());
    patch(rest.splice(0, 1)[0], child);
  }
  rest.forEach((node) => node.remove());
}

async function refresh() {
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(patienceMs) });
  if (response.type === "opaqueredirect") {
    location.reload(); // another jobtracker has taken over
    return;
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.body.dataset.refresh) throw new Error("something other than the console answered");
  document.title = fresh.title;
  patch(document.body, fresh.body);
}

for (let wait; (wait = Number(document.body.dataset.refresh)); ) {
  await new Promise((wake) => setTimeout(wake, wait));
  if (!document.hidden) await refresh().catch(() => document.body.classList.add("stale"));
}
