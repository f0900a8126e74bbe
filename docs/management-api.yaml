openapi: 3.1.0
info:
  title: Tarn's management API
  version: "1"
  description: >
    Principals, tokens, grants and the audit log of one catalog. reference/access.md says what each privilege allows.
    Errors are as in Iceberg's REST protocol: 401 without a valid token, and 403, with the GRANT that is missing,
    without a privilege.
servers:
  - url: "{server}/v1/{prefix}"
    variables:
      server: { default: "http://127.0.0.1:8181" }
      prefix: { default: lake, description: The catalog's name }
security:
  - bearer: []
paths:
  /access/changes:
    post:
      summary: Makes all the changes, in order, or none
      description: >
        An owner grants, revokes and sets rules on its object, and anyone revokes their own token. The rest is for administrators.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [changes]
              properties:
                changes: { type: array, items: { $ref: "#/components/schemas/Change" } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }
  /access/tokens:
    post:
      summary: Issues a bearer token or an OAuth2 client. Only administrators may for others, or for over 90 days
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [principal]
              properties:
                principal: { type: string, description: A user or service }
                type: { enum: [token, client], default: token }
                seconds: { type: integer, minimum: 1, default: 7776000 }
      responses:
        "200":
          description: The secret is shown only here. A client's id is its OAuth2 client_id
          content:
            application/json:
              schema:
                type: object
                properties: { id: { type: string }, secret: { type: string } }
        default: { $ref: "#/components/responses/Error" }
    get:
      summary: id, principal, type, created_at and expires_at of the caller's tokens; for an administrator, of all
      responses: &listing
        "200": { $ref: "#/components/responses/Listing" }
        default: { $ref: "#/components/responses/Error" }
  /access/principals:
    get:
      summary: type, name and enabled of the caller and its groups; for an administrator, of all
      responses: *listing
  /access/members:
    get:
      summary: group, member_type and member, for the same principals
      responses: *listing
  /access/grants:
    get:
      summary: grantee_type, grantee, privilege, object_type, schema and name of the grants that the caller has or could revoke
      description: A principal narrows it to the grants to it and its groups, and an object to those on it and above it.
      parameters: &about
        - { name: principal, in: query, schema: { type: string } }
        - { name: principal-type, in: query, schema: { $ref: "#/components/schemas/PrincipalType" } }
        - { name: object-type, in: query, schema: { $ref: "#/components/schemas/ObjectType" } }
        - { name: namespace, in: query, schema: { type: string }, description: Levels joined by dots or the byte 0x1F }
        - { name: name, in: query, schema: { type: string } }
      responses: *listing
  /access/explanation:
    get:
      summary: check, allowed and reason, for each privilege and each trial of storage
      description: By default it is about the caller and the catalog. Only an owner of the object may ask about another.
      parameters: *about
      responses: *listing
  /access/rules:
    get:
      summary: schema, table, rule, masked_column, principal_type, principal, expression and left_group of the rules on the caller's tables
      parameters: *about
      responses: *listing
  /access/dropped:
    get:
      summary: type, schema, name, dropped_at and kept_until of what the caller may undrop
      responses: *listing
  /access/running-statements:
    get:
      summary: Up to 2,000 rows of running_statements(), with times in milliseconds
      parameters: &page
        - { name: after, in: query, schema: { type: integer }, description: The last number of the page before }
      responses: *listing
  /access/statements:
    get:
      summary: The same for statement_history()
      parameters: *page
      responses: *listing
  /access/ingests:
    get:
      summary: The rows of ingest_status()
      responses: *listing
  /access/audit:
    get:
      summary: id, at_ms, principal, address, action, object, outcome, detail and times of up to 10,000 entries. For administrators
      parameters:
        - { name: after, in: query, schema: { type: integer }, description: The last id of the page before }
        - { name: since-ms, in: query, schema: { type: integer } }
      responses: *listing
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
  schemas:
    PrincipalType: { enum: [USER, SERVICE, GROUP] }
    ObjectType: { enum: [CATALOG, SCHEMA, TABLE, VIEW] }
    Change:
      type: object
      required: [action]
      properties:
        action: { enum: [create, drop, enable, disable, join, leave, grant, revoke, revoke-token, create-rule, drop-rule, set-identity, cancel-statement] }
        principal:
          description: For every action but revoke-token and cancel-statement. Without it, drop-rule drops the rule for everyone
          type: object
          required: [name]
          properties: { type: { $ref: "#/components/schemas/PrincipalType" }, name: { type: string } }
        if-needed: { type: boolean, description: "For create, drop and drop-rule: having nothing to do is no error" }
        group: { type: string, description: For join and leave }
        privilege: { enum: [SELECT, INSERT, UPDATE, DELETE, MODIFY, ALTER, DROP, CREATE, OWNERSHIP], description: For grant and revoke }
        object:
          description: For grant, revoke, create-rule and drop-rule
          type: object
          required: [type]
          properties:
            type: { $ref: "#/components/schemas/ObjectType" }
            namespace: { type: array, items: { type: string } }
            name: { type: string }
        token-id: { type: string, description: For revoke-token }
        statement-id: { type: string, description: For cancel-statement }
        issuer: { type: string, description: For set-identity }
        subject: { type: string, description: For set-identity }
        rule:
          description: For create-rule. drop-rule needs only its name
          type: object
          required: [name]
          properties:
            name: { type: string }
            column: { type: string, description: The column of a mask; none for a row filter }
            expression: { type: string }
            schema-id: { type: integer, description: The table's schema whose names of columns it uses }
  responses:
    Listing:
      description: Rows of text
      content:
        application/json:
          schema:
            type: object
            properties:
              columns: { type: array, items: { type: string } }
              rows: { type: array, items: { type: array, items: { type: string } } }
    Error:
      description: A refusal or a fault
      content:
        application/json:
          schema:
            type: object
            properties:
              error:
                type: object
                properties: { message: { type: string }, type: { type: string }, code: { type: integer } }
