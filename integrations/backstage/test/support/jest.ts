import { vi } from 'vitest';

// Backstage's test utilities make their mocks with a global jest.fn.
vi.stubGlobal('jest', vi);
