Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      # Six times reconcile's timeout, as Lambda advises.
      VisibilityTimeout: 720
      # A wake is only a hint, and resync sends a new one every five minutes.
      MessageRetentionPeriod: 3600
