// The page's surroundings: the time, whether anyone can see it, and its theme.
import { remembered, Store } from "./store";

export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

const seconds = () => Math.floor(Date.now() / 1000);
export const clock = new Store(seconds());
setInterval(() => visible.value && clock.set(seconds()), 1000);

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const chosenTheme = remembered("gleaner.theme");
export const dark = new Store(false);

function applyTheme(): void {
  const isDark = chosenTheme.value === null ? systemIsDark.matches : chosenTheme.value === "dark";
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dark.set(isDark);
}
systemIsDark.addEventListener("change", applyTheme);
chosenTheme.subscribe(applyTheme);
applyTheme();

/** Going back to the system's theme follows the system again. */
export function switchTheme(): void {
  const other = dark.value ? "light" : "dark";
  chosenTheme.set(dark.value === systemIsDark.matches ? other : null);
}
