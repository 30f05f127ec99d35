# `make generate` writes values.schema.json from this. It takes settings and trigger.spec from
# their CRDs, and closes each object that lists its properties.
$schema: http://json-schema.org/draft-07/schema#
type: object
required: [image]
definitions:
  textMap: {type: object, additionalProperties: {type: string}}
  amounts:
    type: object
    properties:
      cpu: {$ref: "#/definitions/quantity"}
      memory: {$ref: "#/definitions/quantity"}
      ephemeral-storage: {$ref: "#/definitions/quantity"}
  quantity:
    anyOf: [{type: number}, {type: string, pattern: '^[0-9.]+([mkMGTPE]|[KMGTPE]i)?$'}]
  serviceAccount:
    type: object
    properties:
      annotations: {$ref: "#/definitions/textMap"}
properties:
  global:
    description: Helm gives this to every subchart. Nothing reads it.
    type: object
  image:
    type: object
    required: [repository]
    properties:
      repository:
        description: The image's name, without a tag or a digest.
        type: string
        pattern: '^([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*$'
      tag: {type: string, pattern: '^([A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?$'}
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
  nodeImage: {type: string, pattern: '^[A-Za-z0-9._/:@-]*$'}
  imagePullSecrets:
    type: array
    items:
      type: object
      required: [name]
      properties:
        name: {type: string, minLength: 1}
  manageSettings: {type: boolean}
  trigger:
    type: object
    required: [name, spec]
    properties:
      enabled: {type: boolean}
      name: {type: string, pattern: '^[a-z0-9]([-.a-z0-9]{0,46}[a-z0-9])?$'}
  teammates:
    type: object
    properties:
      subjects:
        type: array
        items:
          type: object
          required: [kind, name]
          properties:
            kind: {type: string, enum: [User, Group, ServiceAccount]}
            name: {type: string, minLength: 1}
            namespace: {type: string, minLength: 1}
      storeNamespace: {type: string, pattern: '^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$'}
  podEvents:
    type: object
    properties:
      enabled: {type: boolean}
  alerts:
    type: object
    properties:
      enabled: {type: boolean}
      tlsSecret: {type: string, pattern: '^[-.a-z0-9]*$'}
  manager:
    type: object
    properties:
      replicas: {type: integer, minimum: 0}
      resources:
        type: object
        properties:
          requests: {$ref: "#/definitions/amounts"}
          limits: {$ref: "#/definitions/amounts"}
      nodeSelector: {$ref: "#/definitions/textMap"}
      tolerations:
        type: array
        items:
          type: object
          properties:
            key: {type: string}
            operator: {type: string}
            value: {type: string}
            effect: {type: string}
            tolerationSeconds: {type: integer}
      affinity:
        type: object
        properties:
          nodeAffinity: {type: object}
          podAffinity: {type: object}
          podAntiAffinity: {type: object}
      priorityClassName: {type: string}
      podAnnotations: {$ref: "#/definitions/textMap"}
      logLevel: {type: string, enum: ["", debug, info, error]}
  serviceAccounts:
    type: object
    properties:
      manager: {$ref: "#/definitions/serviceAccount"}
      runner: {$ref: "#/definitions/serviceAccount"}
  proxy:
    type: object
    properties:
      httpProxy: {type: string}
      httpsProxy: {type: string}
      noProxy: {type: string}
  monitoring:
    type: object
    properties:
      serviceMonitor: {type: boolean}
      prometheusRule: {type: boolean}
      labels: {$ref: "#/definitions/textMap"}
  checkCRDs: {type: boolean}
