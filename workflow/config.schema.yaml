$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  size: { type: string }
  seed: { type: integer, minimum: 0 }
  results: { type: string }
  corpus: { type: [string, "null"] }
  mirror: { type: [string, "null"] }
  cache: { type: [string, "null"] }
  packaged: { enum: [true, false, "true", "false"] }
  sizes:
    type: object
    additionalProperties:
      type: object
      required: [corpus, audits, held-out, gaussian, beyond, verdicts]
      properties:
        held-out:
          type: object
          required: [jobs, sample]
          properties:
            sample: { enum: [scoring, tuning] }
          additionalProperties: { type: integer, minimum: 1 }
      additionalProperties:
        type: object
        required: [jobs]
        additionalProperties: { type: integer, minimum: 1 }
