service: tender

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  environment:
    TENDER_TABLE: !Ref Table
    TENDER_QUEUE_URL: !Ref Queue
    TENDER_PARAMETERS: /tender/${sls:stage}
    # The Kubernetes client loads punycode, and Lambda would log Node's warning about it as an error.
    NODE_OPTIONS: --disable-warning=DEP0040
  iam:
    role:
      statements:
        - Effect: Allow
          Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
          Resource: !GetAtt Table.Arn
        - Effect: Allow
          Action: sqs:SendMessage
          Resource: !GetAtt Queue.Arn
        - Effect: Allow
          Action: [ssm:GetParameter, ssm:GetParametersByPath]
          Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tender/${sls:stage}/*

package:
  individually: true
  excludeDevDependencies: false
  patterns: ["!**"]

functions:
  ingest:
    handler: dist/lambda/ingest.handler
    package: { patterns: [dist/lambda/ingest.mjs] }
    memorySize: 512
    timeout: 25
    # The handler checks each batch's signature.
    url: true

  reconcile:
    handler: dist/lambda/reconcile.handler
    package: { patterns: [dist/lambda/reconcile.mjs] }
    memorySize: 1769
    timeout: 120
    # It wakes itself with timers, which Lambda would otherwise stop as a loop.
    recursiveLoop: Allow
    events:
      - sqs:
          arn: !GetAtt Queue.Arn
          functionResponseType: ReportBatchItemFailures

  resync:
    handler: dist/lambda/resync.handler
    package: { patterns: [dist/lambda/resync.mjs] }
    memorySize: 512
    timeout: 120
    events:
      - schedule: cron(0/5 * * * ? *)

  webhook:
    handler: dist/lambda/webhook.handler
    package: { patterns: [dist/lambda/webhook.mjs] }
    memorySize: 1024
    # An API server waits no longer.
    timeout: 10
    # API servers call it anonymously, so it gives only verdicts.
    url: true

resources: ${file(infra/aws/resources.yml)}
