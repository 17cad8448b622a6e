# Its storage class must give ReadWriteMany with file locks, and let user 1000 write.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: keima}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
