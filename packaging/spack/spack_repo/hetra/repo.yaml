repo:
  namespace: hetra
  api: v2.0
