import { coreServices, createBackendModule } from '@backstage/backend-plugin-api';
import { scaffolderActionsExtensionPoint } from '@backstage/plugin-scaffolder-node';
import { createAction } from './actions/create';
import { planAction } from './actions/plan';
import { waitAction } from './actions/wait';
import { readSettings } from './settings';

/** Adds Slipway's actions to the scaffolder. */
export const scaffolderModuleSlipway = createBackendModule({
  pluginId: 'scaffolder',
  moduleId: 'slipway',
  register(env) {
    env.registerInit({
      deps: { scaffolder: scaffolderActionsExtensionPoint, config: coreServices.rootConfig },
      init({ scaffolder, config }) {
        const settings = readSettings(config);
        scaffolder.addActions(planAction(settings), createAction(settings), waitAction(settings));
        return Promise.resolve();
      },
    });
  },
});
