export interface Config {
  slipway: {
    /**
     * Slipway's REST address, such as https://slipway.example.com.
     */
    baseUrl: string;
    /**
     * A static Slipway token with the viewer role. It only follows an operation
     * that the user started or read, once their own token has expired.
     *
     * @visibility secret
     */
    viewerToken?: string;
  };
}
