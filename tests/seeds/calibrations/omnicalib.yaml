extrinsics:
- - [1.0, 0.0, 0.0, 0.1]
  - [0.0, 1.0, 0.0, 0.2]
  - [0.0, 0.0, 1.0, 0.3]
poly_incident_angle_to_radius: [0.0, 200.0, -9.0, 6.0]
poly_radius_to_z:
- 200.0
- 0.0
- -0.002
principal_point:
- 322.0
- 238.0
