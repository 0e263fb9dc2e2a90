import { printable } from "./terminal.ts";

/** The paragraphs of a section, or none where it is empty. Its lines go in a code block that they cannot close. */
export function fencedSection(title: string, language: string, lines: readonly string[]): string[] {
  const text = lines.map(printable).join("\n");
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return lines.length === 0 ? [] : [`### ${title}`, `${fence}${language}\n${text}\n${fence}`];
}
