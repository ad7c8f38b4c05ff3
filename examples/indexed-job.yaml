# Loads one job from four pods. Each pod takes the shard of its own index, and a pod that is
# restarted finishes what it began. The ledger in the database is all that they share.
apiVersion: batch/v1
kind: Job
metadata:
  name: load-product-info
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 5
  podFailurePolicy:
    rules:
      # Bad input and a bad manifest do not get better by trying again.
      - action: FailJob
        onExitCodes: { operator: In, values: [1, 2] }
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: loadrun
          # An image of your own, with loadrun and your manifests. Every pod must see the same
          # files, in an object store or on a shared volume.
          image: YOUR_IMAGE
          command: ["loadrun", "jobs/product_info.toml", "--shard", "$(SHARD)/4"]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: loadrun, key: database-url }
          resources:
            limits: { memory: 640Mi }
