/**
 * Makes text safe for a line of the task's log. Slipway's messages quote what
 * people typed, which could otherwise start a line of its own or recolour one.
 */
export function oneLine(text: string): string {
  return text.replace(/[\r\n\p{Zl}\p{Zp}]+/gu, ' | ').replace(/[\p{Cc}\p{Bidi_Control}]/gu, '\uFFFD');
}
