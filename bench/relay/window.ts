/** The most that may be on its way to the reader at once. */
export const WINDOW_BYTES = 8 * 2 ** 20;

/** Acknowledging only every so often keeps the window open with few messages. */
export const ACK_BYTES = 2 ** 20;
