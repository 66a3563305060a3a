import type { z as zod } from 'zod/v3';

/** Lets an input that is not text be left empty: a form sends "" for a field that nobody filled in. */
export const optional = <T extends zod.ZodTypeAny>(z: typeof zod, type: T) => type.or(z.literal('')).nullish();
