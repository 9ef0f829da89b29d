// What faulty_fma.py must find, and the forms nearest to it that it must not.
  .type sound,@function
sound:
  v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]
  v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel:[1,0,0]
  v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel_hi:[0,1,0]
  v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel:[0,1]
  .size sound, . - sound

  .type faulty,@function
faulty:
  s_nop 0
  v_pk_fma_f32 v[10:11], v[2:3], v[4:5], v[6:7] op_sel:[0,1,0] neg_hi:[0,0,1]
  .size faulty, . - faulty
