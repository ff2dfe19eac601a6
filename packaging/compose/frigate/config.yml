mqtt:
  enabled: false

record:
  enabled: true

detect:
  enabled: true

cameras:
  door:
    ffmpeg:
      inputs:
        - path: rtsp://frigate:{FRIGATE_WARPLINE_TOKEN}@hall:8554/door
          roles: [record]
        - path: rtsp://frigate:{FRIGATE_WARPLINE_TOKEN}@hall:8554/door/sub
          roles: [detect]
    onvif:
      host: hall
      port: 8081
      user: frigate
      password: "{FRIGATE_WARPLINE_TOKEN}"
  desk:
    ffmpeg:
      inputs:
        - path: rtsp://frigate:{FRIGATE_WARPLINE_TOKEN}@hall:8554/desk
          roles: [record]
        - path: rtsp://frigate:{FRIGATE_WARPLINE_TOKEN}@hall:8554/desk/sub
          roles: [detect]
    onvif:
      host: hall
      port: 8082
      user: frigate
      password: "{FRIGATE_WARPLINE_TOKEN}"
