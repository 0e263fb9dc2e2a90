const KEY = "tender-theme";

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
}

/** Switches to the opposite of the system's theme, or back to following the system. */
export function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(KEY) === other) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  applyTheme();
}
