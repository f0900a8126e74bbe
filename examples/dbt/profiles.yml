shop:
  target: tarn
  outputs:
    tarn:
      type: tarn
      uri: "{{ env_var('TARN_FLIGHT_URL', 'grpc://127.0.0.1:8182') }}"
      token: "{{ env_var('DBT_ENV_SECRET_TARN_TOKEN', '') }}"
      schema: reports
      threads: 2
