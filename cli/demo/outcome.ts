export const EXIT = { done: 0, checkFailed: 1, couldNotRun: 2, interrupted: 130 };

/** The demo ran, but the cluster did not come to show what it should. */
export class CheckFailed extends Error {}
