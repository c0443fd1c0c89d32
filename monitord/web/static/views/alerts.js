export const alertsView = () => ({ load: async () => null, draw: () => null });
