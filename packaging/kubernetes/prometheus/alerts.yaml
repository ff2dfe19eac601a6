groups:
  - name: warpline
    rules:
      - alert: WarplineDown
        expr: up{job="warpline"} == 0
        for: 2m
        annotations:
          summary: "warpline does not answer for {{ $labels.instance }}"
      - alert: WarplineCameraDown
        expr: warpline_online == 0
        for: 2m
        annotations:
          summary: "No frames come from {{ $labels.instance }}"
      - alert: WarplineViewFailing
        expr: warpline_view_failing == 1
        for: 2m
        annotations:
          summary: "The view {{ $labels.view }} of {{ $labels.instance }} cannot be rendered"
      - alert: WarplineDroppingFrames
        expr: rate(warpline_dropped_frames_total[5m]) > 0.05 * rate(warpline_frames_total[5m])
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} drops frames, so its GPU may have too many cameras"
