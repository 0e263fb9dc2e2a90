// What the command and the console share as callers of the API. It also runs in a browser, so it imports nothing.

/** A little over the longest that a route waits. */
export const REQUEST_TIMEOUT_MS = 35_000;

/** The deployment's own refusal. Status 0 means that it did not answer. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  /** Whether it says that Tender is away, rather than that the question is wrong. */
  get isOutage(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function fitsInHeader(token: string): boolean {
  return /^[!-~]+$/.test(token);
}

/** The last page that was read, with the items of all. `continue` stays set where `maxItems` left some unread. */
export async function allPages<Page extends { items: unknown[]; continue?: string }>(
  read: (after: string | undefined) => Promise<Page>,
  maxItems = Infinity,
): Promise<Page> {
  let page = await read(undefined);
  while (page.continue && page.items.length < maxItems) {
    const next = await read(page.continue);
    page = { ...next, items: page.items.concat(next.items) };
  }
  return page;
}
