# Needs Roadie's http:backstage:request action, and the proxy in app-config.yaml.
apiVersion: scaffolder.backstage.io/v1beta3
kind: Template
metadata:
  name: gke-cluster
  title: GKE cluster
  description: Get a Kubernetes cluster from Slipway
spec:
  type: infrastructure
  owner: group:default/platform
  parameters:
    - title: The cluster
      required: [name, class, project, location]
      properties:
        name:
          title: Name
          type: string
          pattern: "^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
        class:
          title: Class
          type: string
          enum: [sandbox, production]
          default: sandbox
        project:
          title: Project
          type: string
          enum: [acme-dev, acme-prod]
          default: acme-dev
        location:
          title: Region
          type: string
          enum: [europe-west1, us-central1]
          default: europe-west1
        team:
          title: Team
          description: Needed only if you are in several.
          type: string
          default: ""
        ttl:
          title: Delete it after
          description: Such as 8h. Empty keeps it.
          type: string
          default: ""
  steps:
    - id: create
      name: Ask Slipway for the cluster
      action: http:backstage:request
      input:
        method: POST
        path: /proxy/slipway/v1/projects/${{ parameters.project }}/locations/${{ parameters.location }}/clusters
        # Sends the user's own token, so that Slipway knows who is asking.
        useBackstageToken: true
        headers:
          content-type: application/json
        params:
          clusterId: ${{ parameters.name }}
          requestId: ${{ context.task.id }}
        body:
          class: ${{ parameters.class }}
          team: ${{ parameters.team }}
          ttl: ${{ parameters.ttl }}
  output:
    links:
      - title: Follow the cluster's creation
        url: ${{ steps.create.output.body.metadata.consoleUrl }}
