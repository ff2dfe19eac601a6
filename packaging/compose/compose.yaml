# warpline beside Frigate. Each fisheye camera is one service, and each of its views is a camera in Frigate.
# docs/guide/containers.md says how to fill the folder `secrets`.
name: warpline

x-camera: &camera
  image: ${WARPLINE_IMAGE:-localhost/warpline}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TZ: ${TZ:-UTC}
    # With `auto`, a container that has lost its GPU would go on, slowly, on the CPU.
    WARPLINE_BACKEND: ${WARPLINE_BACKEND:-cuda}
    WARPLINE_CONFIG: /run/secrets/warpline.toml
    WARPLINE_TOKEN_FILE: /run/secrets/token
    # A bridged network does not pass multicast on.
    WARPLINE_DISCOVERY: "false"
  # The image has the same check, but loses it when it is built in the OCI format.
  healthcheck:
    test: [CMD, warpline, health]
    interval: 15s
    timeout: 5s
    start_period: 2m
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu, compute, video]

services:
  hall:
    <<: *camera
    # ONVIF's serial number and MAC address come from the host name, so it must be fixed and unique.
    hostname: hall
    # Only the web page is published. Frigate reaches RTSP and ONVIF over the project's own network.
    ports: ["8080:8080"]
    volumes: ["hall-state:/var/lib/warpline"]
    secrets:
      - token
      - source: hall-settings
        target: warpline.toml

  frigate:
    image: ghcr.io/blakeblackshear/frigate:stable
    restart: unless-stopped
    # It does not wait for a healthy service, since one camera that is down must not stop the recorder.
    depends_on: [hall]
    shm_size: 256mb
    tmpfs: ["/tmp/cache:size=1g"]
    environment:
      TZ: ${TZ:-UTC}
    ports: ["8971:8971"]
    volumes: ["./frigate:/config", "recordings:/media/frigate"]
    secrets:
      # Frigate offers a secret to its settings if the name starts with FRIGATE_.
      - source: token
        target: FRIGATE_WARPLINE_TOKEN

secrets:
  token:
    file: secrets/token
  # The settings are a secret because they hold the camera's password.
  hall-settings:
    file: secrets/hall.toml

volumes:
  hall-state:
  recordings:
