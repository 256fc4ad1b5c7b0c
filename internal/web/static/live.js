// Keeps a page fresh: fetches it again and changes only what differs, so focus, selection and scrolling stay.
"use strict";

const main = document.querySelector("main");
const stale = document.getElementById("stale");
const pauseMs = 1000;
let shownOk = !document.getElementById("problem");

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.isEqualNode(fresh)) {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const olds = [...old.childNodes];
    const freshes = [...fresh.childNodes];
    freshes.forEach((child, i) => (i < olds.length ? patch(olds[i], child) : old.append(child)));
    olds.slice(freshes.length).forEach((child) => child.remove());
  }
}

// An outage leaves the last good page in view, under a line that says so.
function show(status, page) {
  const fresh = page?.querySelector("main");
  stale.hidden = Boolean(fresh) && (status < 500 || !shownOk);
  if (stale.hidden) {
    shownOk = status === 200;
    document.title = page.title;
    patch(main, fresh);
  } else {
    const why = page?.getElementById("problem")?.textContent ?? "The dashboard does not answer";
    stale.textContent = `Not up to date. ${why}. Trying again…`;
  }
}

function refresh() {
  if (document.hidden) {
    document.addEventListener("visibilitychange", refresh, { once: true });
    return;
  }
  // Unlike fetch, this parses the page without handing a string to an HTML sink, which the content policy forbids.
  const request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.timeout = 20000;
  request.onloadend = () => {
    show(request.status, request.response);
    schedule();
  };
  request.send();
}

function schedule() {
  if (main.hasAttribute("data-live")) setTimeout(refresh, pauseMs);
}

const address = new URL(location.href);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}
schedule();
