# This gives each pod its Service's name as its host name, from which warpline derives its ONVIF identity.
nameReference:
  - kind: Service
    fieldSpecs:
      - kind: Deployment
        path: spec/template/spec/hostname
