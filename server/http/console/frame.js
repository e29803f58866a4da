// What surrounds every page: the picker of virtual hosts, the account, the banner and the menu.
import { viewButton } from "./base/actions.js";
import { address, changeSettings, go, href } from "./base/address.js";
import { h, update } from "./base/dom.js";
import { setChoices } from "./base/inputs.js";
import { link } from "./base/layout.js";
import { visible } from "./base/names.js";
import { pickedHost, pickHost, session } from "./base/session.js";
import { banner, pace } from "./base/status.js";
import { menu, pageAt } from "./sections.js";

export const brand = () =>
  h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", {}, "Leveret"));

function onpick() {
  pickHost(picker.value);
  const { section, hostInRoute } = pageAt(address().route);
  if (hostInRoute !== undefined && picker.value && picker.value !== hostInRoute) return go([section]);
  changeSettings({ vhost: pickedHost(), page: undefined, host: undefined, queue: undefined });
  dispatchEvent(new Event("host-picked"));
}

/** @param {boolean} isOpen */
function setMenuOpen(isOpen) {
  menuButton.ariaExpanded = String(isOpen);
  navigation.classList.toggle("open", isOpen);
  if (isOpen) navigation.querySelector("a")?.focus();
}

const picker = h("select", { name: "picked-vhost", onchange: onpick });
const account = h("span");
const navigation = h("nav", { "aria-label": "Pages", onclick: () => setMenuOpen(false) });
const menuButton = viewButton("Menu", () => setMenuOpen(menuButton.ariaExpanded !== "true"), { class: "menu" });
const logOut = h("button", { type: "button", onclick: () => dispatchEvent(new Event("log-out")) }, "Log out");
const skip = viewButton("Skip to the page", () => content.querySelector("h1")?.focus(), { class: "skip" });

export const content = h("div");
const bar = h(
  "div",
  { class: "bar" },
  skip,
  menuButton,
  h("a", { href: "#/" }, brand()),
  h("label", { class: "picker" }, h("span", {}, "Virtual host"), picker),
  h("span", { class: "account" }, account, logOut),
);
const header = h("header", {}, bar, banner);
export const frame = [header, navigation, h("main", {}, content, pace)];

// The header stays in view and its height varies, so whatever scrolls into view must stop below it.
new ResizeObserver(() => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`)).observe(
  header,
);
navigation.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  setMenuOpen(false);
  menuButton.focus();
});

/** @param {boolean} isNewPage */
export function updateFrame(isNewPage) {
  if (isNewPage) setMenuOpen(false);
  const current = pageAt(address().route).section;
  const groups = menu().map(({ title, sections }) => [
    title && h("p", {}, title),
    sections.map(([name, section]) =>
      h("a", { href: href([name]), "data-key": name, "aria-current": name === current && "page" }, section.title),
    ),
  ]);
  update(navigation, groups);
  const names = session.knowsHosts ? session.hosts.map((host) => host.name) : [pickedHost() ?? []].flat();
  setChoices(picker, [["", "All"], ...names], pickedHost() ?? "");
  update(account, link(["account"], visible(session.user.name)));
}
