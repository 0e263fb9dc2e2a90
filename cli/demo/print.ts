import { type Cell, printTable, type Style, styled } from "#cli/terminal.ts";

/** For the lines under a heading. */
export const INDENT = "   ";

export function heading(text: string): void {
  console.log(`\n${styled(text, "bold")}`);
}

export function print(text: string, style?: Style): void {
  console.log(INDENT + styled(text, style));
}

export function printRows(header: string[], rows: Cell[][]): void {
  printTable(header, rows, INDENT);
}
