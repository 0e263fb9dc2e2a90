/** The demo ran, but the cluster did not come to show what it should. */
export class CheckFailed extends Error {}
